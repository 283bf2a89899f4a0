// build: gcc -g -O1 -fopenacc -foffload=disable $SRC -o $OUT
// run: env ONWARD_DEVICE=emulated $OUT
// expect: proved:endless-loop
// cause: The tolerance is never copied to the device, where it is NaN, so the host waits for a
//   queue whose region never converges.
int main(void) {
  double tolerance[1] = {1e-9}, error[1] = {1};
#pragma acc enter data create(tolerance)
#pragma acc parallel present(tolerance) copy(error) async(4)
  while (!(error[0] < tolerance[0])) error[0] = error[0] * error[0]; // STUCK
#pragma acc wait(4)
}
