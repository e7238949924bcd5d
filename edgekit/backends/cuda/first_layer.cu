// A network's first convolution, ReLU and pool. A cell is one position of the convolution's output.
//
// A block takes a square tile of cells. Each thread takes a quad of 2 x 2 cells and a group of maps, so that a weight
// is loaded once for four cells, an input once for the group, and the pool needs no other thread.

constexpr int CELLS = SIZE / STRIDE;
constexpr int TILES_ACROSS = CELLS / TILE, TILES = TILES_ACROSS * TILES_ACROSS;
constexpr int QUADS = TILE * TILE / 4;
constexpr int MAPS_PER_PASS = THREADS / QUADS * GROUP;
constexpr int PATCH = (TILE - 1) * STRIDE + TAPS;
constexpr int WEIGHTS = TAPS * TAPS * 3;  // for each map. The layer is stored as WEIGHTS + 1 rows of MAPS: bias last
static_assert(TILE * TILE == THREADS && MAPS % GROUP == 0 && MAPS <= THREADS, "the kernel lacks this layer");

struct alignas(16) MapGroup {
    float values[GROUP];
};

struct alignas(16) HalfGroup {
    __half values[GROUP];
};

struct Point {
    int x, y;
};

__device__ inline Point tile_corner(int tile) { return {tile % TILES_ACROSS * TILE, tile / TILES_ACROSS * TILE}; }

// This thread's top left cell in the tile, and its first map in each pass.
__device__ inline Point quad_corner() {
    const int quad = threadIdx.x / (THREADS / QUADS);
    return {quad % (TILE / 2) * 2, quad / (TILE / 2) * 2};
}
__device__ inline int first_map() { return threadIdx.x % (THREADS / QUADS) * GROUP; }

__device__ inline float input_at(const float* patch, int x, int y, int weight) {
    return patch[((y * STRIDE + weight / (TAPS * 3)) * PATCH + x * STRIDE) * 3 + weight % (TAPS * 3)];
}

__device__ inline void convolve_quad(const float* patch, const float* __restrict__ layer, int map, MapGroup quad[4]) {
    const Point at = quad_corner();
    const MapGroup bias = *(const MapGroup*)(layer + WEIGHTS * MAPS + map);
#pragma unroll
    for (int cell = 0; cell < 4; ++cell) quad[cell] = bias;
#pragma unroll
    for (int weight = 0; weight < WEIGHTS; ++weight) {
        const MapGroup weights = *(const MapGroup*)(layer + weight * MAPS + map);
#pragma unroll
        for (int cell = 0; cell < 4; ++cell) {
            const float input = input_at(patch, at.x + cell % 2, at.y + cell / 2, weight);
#pragma unroll
            for (int each = 0; each < GROUP; ++each) quad[cell].values[each] += input * weights.values[each];
        }
    }
#pragma unroll
    for (int each = 0; each < 4 * GROUP; ++each) {
        float& value = quad[each / GROUP].values[each % GROUP];
        value = fmaxf(value, 0.0f);
    }
}

__device__ inline float convolve_cell(const float* patch, const float* __restrict__ layer, int map, int x, int y) {
    float sum = layer[WEIGHTS * MAPS + map];
#pragma unroll
    for (int weight = 0; weight < WEIGHTS; ++weight) sum += input_at(patch, x, y, weight) * layer[weight * MAPS + map];
    return fmaxf(sum, 0.0f);
}

// Pools a quad into a cut network's input: leaves x rows x columns x maps.
__device__ inline void store_quad(__half* stem, int leaf, Point corner, int map, const MapGroup quad[4]) {
    constexpr int SIDE = CELLS / POOL;
    const Point at = quad_corner();
#pragma unroll
    for (int cell = 0; cell < 4; cell += POOL * POOL) {
        HalfGroup pooled;
#pragma unroll
        for (int each = 0; each < GROUP; ++each) {
            float value = quad[cell].values[each];
#pragma unroll
            for (int other = 1; other < POOL * POOL; ++other) value = fmaxf(value, quad[other].values[each]);
            pooled.values[each] = __float2half_rn(value);
        }
        const int x = (corner.x + at.x + cell % 2) / POOL, y = (corner.y + at.y + cell / 2) / POOL;
        *(HalfGroup*)(stem + (((size_t)leaf * SIDE + y) * SIDE + x) * MAPS + map) = pooled;
    }
}

// Adds up each map of one pass over the block's quads, in a fixed order, so that runs repeat exactly.
__device__ inline void sum_over_quads(const MapGroup& group, int pass, float* sums) {
    __shared__ float by_quad[QUADS][MAPS_PER_PASS + 1];  // the odd length spreads a column over the memory banks
#pragma unroll
    for (int each = 0; each < GROUP; ++each) {
        by_quad[threadIdx.x / (THREADS / QUADS)][first_map() + each] = group.values[each];
    }
    __syncthreads();
    if (threadIdx.x < MAPS_PER_PASS && pass + threadIdx.x < MAPS) {
        float sum = 0.0f;
        for (int quad = 0; quad < QUADS; ++quad) sum += by_quad[quad][threadIdx.x];
        sums[pass + threadIdx.x] = sum;
    }
    __syncthreads();
}

struct Ranking {
    int maps[TOP_K + 1];
    float importance[TOP_K + 1];  // best first; the last is the best map left out, if there is one
};

// Each of the first MAPS threads gives the importance of its own map.
__device__ inline const Ranking& rank_maps(float own) {
    __shared__ float importance[MAPS];
    __shared__ Ranking ranking;
    const int map = threadIdx.x;
    if (map < MAPS) importance[map] = own;
    __syncthreads();
    if (map < MAPS) {
        int rank = 0;
        for (int other = 0; other < MAPS; ++other) {
            rank += importance[other] > own || (importance[other] == own && other < map);
        }
        if (rank <= TOP_K) {
            ranking.maps[rank] = map;
            ranking.importance[rank] = own;
        }
    }
    __syncthreads();
    return ranking;
}
