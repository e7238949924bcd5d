// From the frame to the assessor's first layer.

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

// The input of a cut assessor: leaves x rows x columns x maps.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
crop_to_stem(const Job* jobs, unsigned* tickets, Tally* tallies, unsigned char* crops, size_t leaves,
             __half* stem, const float* __restrict__ layer) {
    constexpr int CROP_TILES = SIZE * SIZE / (CROP_TILE * CROP_TILE);
    const Task task = draw_task(tickets, leaves, CROP_TILES, TILES);
    const Job job = jobs[task.leaf];
    if (!job.origin) return;
    Tally& tally = tallies[task.leaf];
    unsigned char* crop = crops + (size_t)task.leaf * SIZE * SIZE * 3;
    if (task.is_first_phase) return crop_tile<CROP_TILE>(job, tally, crop, SIZE, SIZE, task.tile);

    await_tiles(&tally.tiles_cropped, CROP_TILES);
    const Point corner = tile_corner(task.tile);
    const float* patch = load_patch(crop, tally, corner);
    for (int map = first_map(); map < MAPS; map += MAPS_PER_PASS) {
        MapGroup quad[4];
        convolve_quad(patch, layer, map, quad);
        store_quad(stem, task.leaf, corner, map, quad);
    }
}
