// The assessor's first convolution, ReLU and pool. A cell is one position of the convolution's output.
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

// All that a tile's cells see, as the network's normalised input with its zero padding, in shared memory.
__device__ inline const float* load_patch(const unsigned char* crop, const Tally& tally, Point corner) {
    __shared__ float patch[PATCH * PATCH * 3];
    const unsigned char* table = level_table(tally, SIZE, SIZE);
    for (int index = threadIdx.x; index < PATCH * PATCH * 3; index += THREADS) {
        const int y = corner.y * STRIDE - PAD + index / (PATCH * 3);
        const int byte = (corner.x * STRIDE - PAD) * 3 + index % (PATCH * 3);
        const bool is_padding = y < 0 || y >= SIZE || byte < 0 || byte >= SIZE * 3;
        patch[index] = is_padding ? 0.0f : (table[crop[y * SIZE * 3 + byte]] - INPUT_ZERO) * (float)INPUT_SCALE;
    }
    __syncthreads();
    return patch;
}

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

// The input of a cut assessor: leaves x rows x columns x maps.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
crop_to_stem(const Job* jobs, unsigned* tickets, Tally* tallies, unsigned char* crops, size_t leaves,
             __half* stem, const float* __restrict__ layer) {
    constexpr int CROP_TILES = SIZE * SIZE / (CROP_TILE * CROP_TILE), SIDE = CELLS / POOL;
    const Task task = draw_task(tickets, leaves, CROP_TILES, TILES);
    const Job job = jobs[task.leaf];
    if (!job.origin) return;
    Tally& tally = tallies[task.leaf];
    unsigned char* crop = crops + (size_t)task.leaf * SIZE * SIZE * 3;
    if (task.is_first_phase) return crop_tile<CROP_TILE>(job, tally, crop, SIZE, SIZE, task.tile);

    await_tiles(&tally.tiles_cropped, CROP_TILES);
    const Point corner = tile_corner(task.tile), at = quad_corner();
    const float* patch = load_patch(crop, tally, corner);
    for (int map = first_map(); map < MAPS; map += MAPS_PER_PASS) {
        MapGroup quad[4];
        convolve_quad(patch, layer, map, quad);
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
            *(HalfGroup*)(stem + (((size_t)task.leaf * SIDE + y) * SIDE + x) * MAPS + map) = pooled;
        }
    }
}
