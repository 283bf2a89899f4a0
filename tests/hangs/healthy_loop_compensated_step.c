// build: gcc -g -O2 $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: almost every step leaves t as it is, but what is lost is carried into the next
//   one.
volatile float step = 1e-9f;

int main(void) {
  float t = 1, lost = 0;
  for (float dt = step; t < 1.6f;) {
    float corrected = dt - lost, next = t + corrected;
    lost = (next - t) - corrected;
    t = next;
  }
}
