// Two threads move money between two accounts, in opposite directions. Each locks the account that
// it takes from and then the other, so sooner or later they wait for each other.
#include <omp.h>
#include <stdio.h>

static omp_lock_t checking_lock, savings_lock;
static long checking = 100, savings = 100;

static void save(long amount) {
  omp_set_lock(&checking_lock);
  omp_set_lock(&savings_lock);
  checking -= amount, savings += amount;
  omp_unset_lock(&savings_lock);
  omp_unset_lock(&checking_lock);
}

static void withdraw(long amount) {
  omp_set_lock(&savings_lock);
  omp_set_lock(&checking_lock);
  savings -= amount, checking += amount;
  omp_unset_lock(&checking_lock);
  omp_unset_lock(&savings_lock);
}

int main(void) {
  omp_init_lock(&checking_lock);
  omp_init_lock(&savings_lock);
#pragma omp parallel num_threads(2)
  for (long i = 0; i < 1000000000; i++) {
    if (omp_get_thread_num() == 0)
      save(1);
    else
      withdraw(1);
  }
  printf("checking %ld, savings %ld\n", checking, savings);
}
