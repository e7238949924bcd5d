// Two phases in one launch, where a leaf's second phase needs a sum over all the blocks of its first.
//
// A block draws a ticket to learn its task, and all first-phase tickets come before any second-phase one. So a block
// only ever waits for blocks that are already running and that never wait themselves, whatever the GPU's size or the
// order in which it starts them. The upload before each launch zeroes the tickets and the tallies.

struct Task {
    bool is_first_phase;
    int leaf, tile;
};

__device__ inline Task draw_task(unsigned* tickets, int leaves, int first_tiles, int second_tiles) {
    __shared__ int ticket;
    if (threadIdx.x == 0) ticket = atomicAdd(tickets, 1u);
    __syncthreads();
    const int later = ticket - leaves * first_tiles;
    if (later < 0) return {true, ticket / first_tiles, ticket % first_tiles};
    return {false, later / second_tiles, later % second_tiles};
}

// Makes all that this block has written visible to the blocks that wait on `tiles_done`.
__device__ inline void finish_tile(unsigned* tiles_done) {
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(tiles_done, 1u);
    }
}

__device__ inline void await_tiles(const volatile unsigned* tiles_done, unsigned tiles) {
    if (threadIdx.x == 0) {
        while (*tiles_done < tiles) __nanosleep(100);
        __threadfence();
    }
    __syncthreads();
}

// Integers add up to the same in any order, so every run gives the same result.
__device__ inline void add_over_block(unsigned* total, unsigned value) {
    __shared__ unsigned sum;
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    if (value) atomicAdd(&sum, value);
    __syncthreads();
    if (threadIdx.x == 0 && sum) atomicAdd(total, sum);
}
