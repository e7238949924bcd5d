// `backends.reference.reference_explanation`. The first layer's maps are recomputed from the crop, never stored.

// Whether this thread's cell is at least RIM_PX inside the organ.
__device__ inline bool is_interior(Logits organ, int leaf, Point corner) {
    constexpr int SIDE = (TILE - 1) * STRIDE + 2 * RIM_PX + 1;
    __shared__ bool is_tissue[SIDE][SIDE];
    for (int index = threadIdx.x; index < SIDE * SIDE; index += THREADS) {
        const int x = min(max(corner.x * STRIDE - RIM_PX + index % SIDE, 0), SIZE - 1);
        const int y = min(max(corner.y * STRIDE - RIM_PX + index / SIDE, 0), SIZE - 1);
        is_tissue[index / SIDE][index % SIDE] = organ[packed_index(leaf, x, y)] > 0.0f;
    }
    __syncthreads();
    const int left = threadIdx.x % TILE * STRIDE, top = threadIdx.x / TILE * STRIDE;
    bool all = true;
    for (int y = 0; y <= 2 * RIM_PX; ++y) {
        for (int x = 0; x <= 2 * RIM_PX; ++x) all &= is_tissue[top + y][left + x];
    }
    return all;
}

// Each map's excess over its threshold, summed over the tile's interior.
__device__ inline void sum_excess(const float* patch, const float* __restrict__ layer, const float* thresholds,
                                  const bool* interior, float* sums) {
    const Point at = quad_corner();
    bool counts[4];
#pragma unroll
    for (int cell = 0; cell < 4; ++cell) counts[cell] = interior[(at.y + cell / 2) * TILE + at.x + cell % 2];
    for (int pass = 0; pass < MAPS; pass += MAPS_PER_PASS) {
        const int map = pass + first_map();
        MapGroup excess = {};
        if (map < MAPS && (counts[0] || counts[1] || counts[2] || counts[3])) {
            MapGroup quad[4];
            convolve_quad(patch, layer, map, quad);
#pragma unroll
            for (int index = 0; index < 4 * GROUP; ++index) {
                const int cell = index / GROUP, each = index % GROUP;
                if (counts[cell]) excess.values[each] += fmaxf(quad[cell].values[each] - thresholds[map + each], 0.0f);
            }
        }
        sum_over_quads(excess, pass, sums);
    }
}

__device__ inline int best_class(Logits classes, int leaf) {
    int best = 0;
    for (int each = 1; each < CLASSES; ++each) {
        if (classes[leaf * CLASSES + each] > classes[leaf * CLASSES + best]) best = each;
    }
    return best;
}

// Of this thread's map.
__device__ inline float map_importance(const float* sums, const float* gains) {
    if (threadIdx.x >= MAPS) return 0.0f;
    float sum = 0.0f;
    for (int tile = 0; tile < TILES; ++tile) sum += sums[tile * MAPS + threadIdx.x];
    return sum * gains[threadIdx.x];
}

// The first phase decodes the mask and sums each map's excess; the second draws the top maps.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
measure_and_explain(const Job* jobs, Tally* tallies, unsigned char* masks, const void* organ, size_t organ_bytes,
                    const void* lesion, size_t lesion_bytes, const void* classes, size_t class_bytes,
                    unsigned* tickets, size_t leaves, const unsigned char* crops, const float* __restrict__ layer,
                    const float* __restrict__ thresholds, const float* __restrict__ gains, float* all_sums,
                    unsigned char* explanations) {
    const Task task = draw_task(tickets, leaves, TILES, TILES);
    if (!jobs[task.leaf].origin) return;
    Tally& tally = tallies[task.leaf];
    const unsigned char* crop = crops + (size_t)task.leaf * SIZE * SIZE * 3;
    float* sums = all_sums + (size_t)task.leaf * TILES * MAPS;
    const Point corner = tile_corner(task.tile);
    const int x = threadIdx.x % TILE, y = threadIdx.x / TILE;
    // Between the phases, a cell of the explanation holds whether it is in the interior.
    unsigned char& cell = explanations[((size_t)task.leaf * CELLS + corner.y + y) * CELLS + corner.x + x];

    if (task.is_first_phase) {
        __shared__ bool interior[THREADS];
        mask_tile({organ, organ_bytes}, {lesion, lesion_bytes}, tally, masks, task.leaf, corner.x * STRIDE,
                  corner.y * STRIDE, TILE * STRIDE);
        const bool counts = is_interior({organ, organ_bytes}, task.leaf, corner);
        cell = interior[threadIdx.x] = counts;
        if (__syncthreads_or(counts)) {
            sum_excess(load_patch(crop, tally, corner), layer, thresholds, interior, sums + task.tile * MAPS);
        } else if (threadIdx.x < MAPS) {
            sums[task.tile * MAPS + threadIdx.x] = 0.0f;
        }
        return finish_tile(&tally.tiles_summed);
    }

    await_tiles(&tally.tiles_summed, TILES);
    const bool counts = cell;
    if (!__syncthreads_or(counts)) return;
    const float* class_gains = gains + best_class({classes, class_bytes}, task.leaf) * MAPS;
    const Ranking& ranking = rank_maps(map_importance(sums, class_gains));
    const float* patch = load_patch(crop, tally, corner);
    if (!counts) return;
    float level = 0.0f, total_weight = 0.0f;
    for (int rank = 0; rank < TOP_K; ++rank) {
        const int map = ranking.maps[rank];
        const float weight = ranking.importance[rank] - ranking.importance[TOP_K];
        level += weight * class_gains[map] * fmaxf(convolve_cell(patch, layer, map, x, y) - thresholds[map], 0.0f);
        total_weight += weight;
    }
    cell = total_weight > 0.0f ? (int)rintf(255.0f * fminf(level / total_weight, 1.0f)) : 0;
}
