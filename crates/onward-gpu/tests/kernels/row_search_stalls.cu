// A search for the row of a sparse matrix's entry never moves its lower end past the middle.
// expect: suspected:endless-loop
// builds: lines
// memory: global
#include "harness.cuh"

__global__ void fill(int* offsets) { offsets[threadIdx.x] = threadIdx.x * 5; }

__global__ void rows_of(const int* offsets, int rows, int* row) {
    int entry = blockIdx.x * blockDim.x + threadIdx.x, low = 0, high = rows;
    while (low < high) {  // STUCK
        int middle = (low + high) / 2;
        if (offsets[middle] == entry) low = high = middle;
        else if (offsets[middle] < entry) low = middle;
        else high = middle;
    }
    row[entry] = low;
}

int main() {
    int* offsets = zeros<int>(129);
    fill<<<1, 129>>>(offsets);
    rows_of<<<5, 128>>>(offsets, 128, zeros<int>(640));
    return finish();
}
