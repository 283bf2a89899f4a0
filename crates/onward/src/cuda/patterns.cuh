// What precedes every kernel of the Rust API: its views, and the loops that call it.

#include <onward/dispatch.cuh>

namespace onward {

/// A view's elements, by as many indices as its rank. Debug builds check them.
template <class T, int R = 1>
struct View {
    T* data;
    size_t extents[R], strides[R];

    __device__ size_t extent(int axis) const { return extents[axis]; }

    __device__ size_t size() const {
        size_t product = 1;
        for (size_t extent : extents) product *= extent;
        return product;
    }

    template <class... Indices>
    __device__ T& operator()(Indices... indices) const {
        static_assert(sizeof...(Indices) == R, "a view takes as many indices as its rank");
        const size_t point[] = {size_t(indices)...};
        size_t offset = 0;
        for (int axis = 0; axis < R; axis++) {
            assert(point[axis] < extents[axis] && "an index is outside its view");
            offset += R == 1 ? point[axis] : point[axis] * strides[axis];
        }
        return data[offset];
    }

    __device__ operator View<const T, R>() const {
        View<const T, R> view = {data};
        for (int axis = 0; axis < R; axis++)
            view.extents[axis] = extents[axis], view.strides[axis] = strides[axis];
        return view;
    }
};

namespace patterns {

/// A loop that has at least one iteration.
struct Range {
    size_t first, last;
    long long chunk;
};

template <Schedule schedule, class Body>
__device__ void for_each(Grid grid, Range range, Body body) {
    GridTeam team(grid);
    auto loop = dispatch_init(team, schedule, range.first, range.last, 1, range.chunk);
    for (Chunk<size_t> chunk; dispatch_next(loop, chunk);)
        for (size_t i : chunk) body(i);
}

/// Scans the values of a block's threads, in their order. The results last until the next call.
template <class T, class Combine>
__device__ const T* scan_block(T value, Combine combine) {
    __shared__ T values[ONWARD_BLOCK_SIZE];
    __syncthreads();
    values[threadIdx.x] = value;
    for (unsigned reach = 1; reach < ONWARD_BLOCK_SIZE; reach *= 2) {
        __syncthreads();
        if (threadIdx.x >= reach) value = combine(values[threadIdx.x - reach], value);
        __syncthreads();
        values[threadIdx.x] = value;
    }
    __syncthreads();
    return values;
}

/// Leaves each block's result in `totals`, for the host to combine.
template <Schedule schedule, class T, class Combine, class Body>
__device__ void reduce(Grid grid, Range range, T identity, T* totals, Combine combine, Body body) {
    T total = identity;
    for_each<schedule>(grid, range, [&](size_t i) { total = combine(total, T(body(i))); });
    const T* scanned = scan_block(total, combine);
    if (threadIdx.x == 0) totals[blockIdx.x] = scanned[ONWARD_BLOCK_SIZE - 1];
}

/// Calls `visit(i, is_within)` in every thread, for each tile of its block's part of `values`.
template <class T, class Visit>
__device__ void for_each_tile(View<T> values, Visit visit) {
    const size_t count = values.extent(0), part = (count - 1) / gridDim.x + 1;
    const size_t end = min(count, (blockIdx.x + 1) * part);
    for (size_t tile = blockIdx.x * part; tile < end; tile += ONWARD_BLOCK_SIZE)
        visit(tile + threadIdx.x, tile + threadIdx.x < end);
}

/// Scans each block's part of `values` by itself, and leaves its total in `totals`.
template <class T, class Combine>
__device__ void scan_parts(View<T> values, T identity, T* totals, Combine combine) {
    T total = identity;
    for_each_tile(values, [&](size_t i, bool is_within) {
        const T* scanned = scan_block(is_within ? values(i) : identity, combine);
        if (is_within) values(i) = combine(total, scanned[threadIdx.x]);
        total = combine(total, scanned[ONWARD_BLOCK_SIZE - 1]);
    });
    if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

/// Adds to each block's part the totals of those before it.
template <class T, class Combine>
__device__ void join_parts(View<T> values, T identity, const T* totals, Combine combine) {
    T before = identity;
    for (unsigned tile = 0; tile < blockIdx.x; tile += ONWARD_BLOCK_SIZE) {
        const unsigned block = tile + threadIdx.x;
        const T* scanned = scan_block(block < blockIdx.x ? totals[block] : identity, combine);
        before = combine(before, scanned[ONWARD_BLOCK_SIZE - 1]);
    }
    for_each_tile(values, [&](size_t i, bool is_within) {
        if (is_within) values(i) = combine(before, values(i));
    });
}

}  // namespace patterns
}  // namespace onward
