// A path tracer picks a light by bisecting their summed areas, and a draw exceeds the last sum.
// expect: suspected:endless-loop
// says: each round repeats the last
// builds: lines
// memory: global
#include "harness.cuh"
__global__ void sum_areas(float* sums) { sums[threadIdx.x] = (threadIdx.x + 1) * 0.0099f; }

__device__ int pick_light(const float* sums, int count, float draw) {
    int low = 0, high = count - 1;
    while (true) {
        int middle = (low + high) / 2;
        if (middle > 0 && draw <= sums[middle - 1]) high = middle - 1;
        else if (draw > sums[middle]) low = min(middle + 1, high);
        else return middle;  // STUCK
    }
}

__global__ void shade(const float* sums, int count, int* lights) {
    int ray = blockIdx.x * blockDim.x + threadIdx.x;
    lights[ray] = pick_light(sums, count, (ray * 2654435761u >> 8) / 16777216.f);
}

int main() {
    float* sums = zeros<float>(100);
    sum_areas<<<1, 100>>>(sums);
    shade<<<4, 256>>>(sums, 100, zeros<int>(1024));
    return finish();
}
