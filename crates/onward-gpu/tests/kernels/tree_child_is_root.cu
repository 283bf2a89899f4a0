// A leaf of a decision tree was never marked, so its children are node 0. Warps sum the scores.
// expect: suspected:endless-loop
// says: links .* repeats every 6 rounds
// builds: lines
// memory: global
#include "harness.cuh"
struct Node {
    int left, right, is_leaf;
    float threshold;
};

__global__ void grow(Node* tree) {
    int node = threadIdx.x, level = 31 - __clz(node + 1);
    float threshold = (node + 1.5f) / (1 << level) - 1;
    tree[node] = level < 5 ? Node{2 * node + 1, 2 * node + 2, 0, threshold} : Node{0, 0, node != 40, 1};
}

__global__ void predict(const Node* tree, float* total) {
    float feature = ((blockIdx.x * blockDim.x + threadIdx.x) * 2654435761u >> 8) / 16777216.f;
    int node = 0;
    while (!tree[node].is_leaf) {  // STUCK
        if (feature < tree[node].threshold) node = tree[node].left;
        else node = tree[node].right;
    }
    float score = tree[node].threshold;
    for (int lanes = 16; lanes > 0; lanes /= 2) score += __shfl_down_sync(~0u, score, lanes);
    if (threadIdx.x % 32 == 0) atomicAdd(total, score);
}

int main() {
    Node* tree = zeros<Node>(63);
    grow<<<1, 63>>>(tree);
    predict<<<4, 128>>>(tree, zeros<float>(1));
    return finish();
}
