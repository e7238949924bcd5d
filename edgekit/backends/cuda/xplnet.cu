// `vision.xplnet`: from the assessor's crops and masks to xPLNet's first layer, and to the paper's explanation.
//
// Its input is not normalised by the leaf, and its explanation needs no class, so no block waits for another.

static_assert(STRIDE == 1 && SIZE <= CROP_SIZE, "the kernel lacks this network");

// A pixel of xPLNet's input.
struct alignas(4) View {
    unsigned char colours[3], is_leaf;
};

// How much of a crop's pixel lies under one of xPLNet's. Along one axis, the shares add up to CROP_SIZE.
__device__ inline int share(int source, int target) {
    return min((source + 1) * SIZE, (target + 1) * CROP_SIZE) - max(source * SIZE, target * CROP_SIZE);
}

__device__ inline View leaf_on_black(const unsigned char* crop, const unsigned char* mask, int x, int y) {
    constexpr unsigned WHOLE = CROP_SIZE * CROP_SIZE;
    unsigned sums[3] = {}, covered = 0;
    for (int row = y * CROP_SIZE / SIZE; row * SIZE < (y + 1) * CROP_SIZE; ++row) {
        for (int column = x * CROP_SIZE / SIZE; column * SIZE < (x + 1) * CROP_SIZE; ++column) {
            const int at = row * CROP_SIZE + column;
            const unsigned weight = mask[at] == BACKGROUND ? 0 : share(row, y) * share(column, x);
            covered += weight;
            for (int colour = 0; colour < 3; ++colour) sums[colour] += weight * crop[3 * at + colour];
        }
    }
    View view;
    for (int colour = 0; colour < 3; ++colour) view.colours[colour] = (sums[colour] + WHOLE / 2) / WHOLE;
    view.is_leaf = 2 * covered >= WHOLE;
    return view;
}

// All that a tile's cells see, from 0 to 1 and padded with zeros, in shared memory. `view_at` takes x and y.
template <class Source>
__device__ inline const float* load_patch(Point corner, Source view_at) {
    __shared__ float patch[PATCH * PATCH * 3];
    for (int index = threadIdx.x; index < PATCH * PATCH; index += THREADS) {
        const int x = corner.x - PAD + index % PATCH, y = corner.y - PAD + index / PATCH;
        const View view = x < 0 || x >= SIZE || y < 0 || y >= SIZE ? View{} : view_at(x, y);
        for (int colour = 0; colour < 3; ++colour) patch[3 * index + colour] = view.colours[colour] / 255.0f;
    }
    __syncthreads();
    return patch;
}

// Writes the cut network's input. For each tile and map, `totals` gets the sum and the count of its active leaf pixels.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
leaf_to_stem(const Job* jobs, View* views, const float* __restrict__ layer, float* totals, const unsigned char* crops,
             const unsigned char* masks, __half* stem) {
    __shared__ bool is_leaf[THREADS];
    const int leaf = blockIdx.x / TILES;
    if (!jobs[leaf].origin) return;
    const size_t start = (size_t)leaf * CROP_SIZE * CROP_SIZE;
    const Point corner = tile_corner(blockIdx.x % TILES), at = quad_corner();
    const float* patch = load_patch(corner, [&](int x, int y) {
        const View view = leaf_on_black(crops + 3 * start, masks + start, x, y);
        if (x >= corner.x && x < corner.x + TILE && y >= corner.y && y < corner.y + TILE) {
            views[((size_t)leaf * SIZE + y) * SIZE + x] = view;
            is_leaf[(y - corner.y) * TILE + x - corner.x] = view.is_leaf;
        }
        return view;
    });
    float* tile_totals = totals + (size_t)blockIdx.x * 2 * MAPS;
    for (int pass = 0; pass < MAPS; pass += MAPS_PER_PASS) {
        const int map = pass + first_map();
        MapGroup sums = {}, counts = {};
        if (map < MAPS) {
            MapGroup quad[4];
            convolve_quad(patch, layer, map, quad);
            store_quad(stem, leaf, corner, map, quad);
#pragma unroll
            for (int index = 0; index < 4 * GROUP; ++index) {
                const int cell = index / GROUP, each = index % GROUP;
                if (is_leaf[(at.y + cell / 2) * TILE + at.x + cell % 2] && quad[cell].values[each] > (float)THRESHOLD) {
                    sums.values[each] += quad[cell].values[each];
                    counts.values[each] += 1.0f;
                }
            }
        }
        sum_over_quads(sums, pass, tile_totals);
        sum_over_quads(counts, pass, tile_totals + MAPS);
    }
}

// Ranks the maps, and draws the top ones anew from xPLNet's input.
extern "C" __global__ void __launch_bounds__(THREADS)
explain_leaf(const Job* jobs, const View* views, const float* __restrict__ layer, const float* totals,
             unsigned char* explanations) {
    const int leaf = blockIdx.x / TILES;
    if (!jobs[leaf].origin) return;
    float sum = 0.0f, count = 0.0f;
    for (int tile = 0; tile < TILES && threadIdx.x < MAPS; ++tile) {
        const float* tile_totals = totals + ((size_t)leaf * TILES + tile) * 2 * MAPS;
        sum += tile_totals[threadIdx.x];
        count += tile_totals[MAPS + threadIdx.x];
    }
    const Ranking& ranking = rank_maps(sum / fmaxf(count, 1.0f));
    const Point corner = tile_corner(blockIdx.x % TILES);
    const size_t start = (size_t)leaf * SIZE * SIZE;
    const float* patch = load_patch(corner, [&](int x, int y) { return views[start + y * SIZE + x]; });
    const int x = threadIdx.x % TILE, y = threadIdx.x / TILE;
    float level = 0.0f, total_weight = 0.0f;
    for (int rank = 0; rank < TOP_K; ++rank) {
        level += ranking.importance[rank] * convolve_cell(patch, layer, ranking.maps[rank], x, y);
        total_weight += ranking.importance[rank];
    }
    const float brightness = total_weight > 0.0f ? fminf(level / total_weight / (float)FULL_SCALE, 1.0f) : 0.0f;
    explanations[start + (corner.y + y) * SIZE + corner.x + x] = (int)rintf(255.0f * brightness);
}
