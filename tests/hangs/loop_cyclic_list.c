// build: gcc -g -O2 $SRC -o $OUT
// run: $OUT
// expect: proved:endless-loop
// says: every 201 rounds
// cause: A node is pushed twice, which closes the list into a ring that the count never leaves.
#include <stdlib.h>

struct node { struct node *next; } *head;

static struct node *push(struct node *node) {
  node->next = head;
  return head = node;
}

int main(void) {
  struct node *first = push(malloc(sizeof *first));
  for (int i = 0; i < 200; i++) push(malloc(sizeof *first));
  push(first);
  unsigned length = 0;
  for (struct node *node = head; node; node = node->next) length++; // STUCK
  return length == 0;
}
