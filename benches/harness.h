// What a benchmark binary gives harness.c.
#pragma once

#include <stdbool.h>

// One row of the table.
struct row {
  const char *name;
  // Runs the row's work `rounds` times and checks the result. Returns how many operations that was.
  long (*run)(long rounds);
};

// Ends with a row that has no name.
extern const struct row rows[];

// Ends the process if a result is wrong.
void check(bool is_right, const char *what);

// Keeps the compiler from folding or vectorising what is computed from `value`.
static inline long opaque(long value) {
  __asm__ volatile("" : "+r"(value));
  return value;
}
