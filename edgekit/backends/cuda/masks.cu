// `vision.masks.decode_mask`, and the counts that severity is made of.

// One of an executor's outputs, which come in either float type.
struct Logits {
    const void* values;
    size_t value_bytes;

    __device__ float operator[](size_t index) const {
        return value_bytes == 2 ? __half2float(((const __half*)values)[index]) : ((const float*)values)[index];
    }
};

__device__ inline size_t packed_index(int leaf, int x, int y) {
    const size_t cell = ((size_t)leaf * (SIZE / CELL) + y / CELL) * (SIZE / CELL) + x / CELL;
    return (cell * CELL + y % CELL) * CELL + x % CELL;
}

// Decodes a square of `side` pixels.
__device__ inline void mask_tile(Logits organ, Logits lesion, Tally& tally, unsigned char* masks, int leaf, int left,
                                 int top, int side) {
    unsigned tissue_px = 0, lesion_px = 0;
    for (int index = threadIdx.x; index < side * side; index += THREADS) {
        const int x = left + index % side, y = top + index / side;
        const float organ_logit = organ[packed_index(leaf, x, y)], lesion_logit = lesion[packed_index(leaf, x, y)];
        const bool is_tissue = organ_logit > 0.0f, is_lesion = is_tissue && lesion_logit > (float)LESION_THRESHOLD;
        masks[((size_t)leaf * SIZE + y) * SIZE + x] = is_lesion ? LESION : is_tissue ? HEALTHY : BACKGROUND;
        tissue_px += is_tissue;
        lesion_px += is_lesion;
        // An overflow in FP16 would otherwise pass for background, or for healthy tissue.
        if (!isfinite(organ_logit) || !isfinite(lesion_logit)) atomicAdd(&tally.overflows, 1u);
    }
    add_over_block(&tally.tissue_px, tissue_px);
    add_over_block(&tally.lesion_px, lesion_px);
}

// For an assessor that runs whole, and is explained on the CPU.
extern "C" __global__ void __launch_bounds__(THREADS)
measure(const Job* jobs, Tally* tallies, unsigned char* masks, const void* organ, size_t organ_bytes,
        const void* lesion, size_t lesion_bytes) {
    constexpr int ACROSS = SIZE / TILE;
    const int leaf = blockIdx.x / (ACROSS * ACROSS), tile = blockIdx.x % (ACROSS * ACROSS);
    if (!jobs[leaf].origin) return;
    mask_tile({organ, organ_bytes}, {lesion, lesion_bytes}, tallies[leaf], masks, leaf, tile % ACROSS * TILE,
              tile / ACROSS * TILE, TILE);
}
