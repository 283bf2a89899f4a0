// A particle was put into its cell's list twice, and the block sums the forces afterwards.
// expect: suspected:endless-loop
// says: links .* repeats every 6 rounds
// builds: lines
// memory: global
#include "harness.cuh"
__global__ void link(int* next) {
    int particle = threadIdx.x;
    next[particle] = particle == 71 ? 66 : particle % 8 == 7 ? -1 : particle + 1;
}

__global__ void forces(const int* next, const float* position, float* total) {
    __shared__ float sum;
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    float force = 0;
    for (int other = threadIdx.x / 8 * 8; other >= 0; other = next[other])  // STUCK
        if (other != threadIdx.x) force += position[other] - position[threadIdx.x];
    atomicAdd(&sum, force);
    __syncthreads();
    if (threadIdx.x == 0) total[blockIdx.x] = sum;
}

int main() {
    int* next = zeros<int>(256);
    link<<<1, 256>>>(next);
    forces<<<4, 256>>>(next, zeros<float>(256), zeros<float>(4));
    return finish();
}
