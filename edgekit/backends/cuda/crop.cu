// `vision.crops.crop` and `to_levels`, with the same integer rounding as OpenCV's resize.

// Blue, green and red in ten bits each, so that four pixels add up at once.
typedef unsigned Packed;
constexpr Packed PACKED_ONES = 1 | 1 << 10 | 1 << 20;
constexpr int WEIGHT_ONE = 2048;  // OpenCV's bilinear weights have 11 bits

__device__ inline Packed source_pixel(const Job& job, int x, int y) {
    const unsigned char* pixel = (const unsigned char*)job.origin + (size_t)y * job.pitch + 3 * x;
    return __ldg(pixel) | __ldg(pixel + 1) << 10 | __ldg(pixel + 2) << 20;
}

__device__ inline Packed rounded_mean(Packed sum, int log2_count) {
    return (sum + (PACKED_ONES << (log2_count - 1))) >> log2_count & 255 * PACKED_ONES;
}

// A pixel of the window after all its halvings. Each halving rounds, so this walks the tree of means depth first.
__device__ inline Packed halved_pixel(const Job& job, int column, int row) {
    const int depth = max(job.across, job.down);
    if (depth == 0) return source_pixel(job, column, row);
    const int right = job.across > 0, below = job.down > 0;
    int x = column << job.across, y = row << job.down;
    Packed sums[MAX_HALVINGS];
    while (true) {
        Packed mean = rounded_mean(source_pixel(job, x, y) + source_pixel(job, x + right, y) +
                                   source_pixel(job, x, y + below) + source_pixel(job, x + right, y + below), 2);
        int level = 1;
        for (; level < depth; ++level) {
            const int x_bit = (level < job.across) << level, y_bit = (level < job.down) << level;
            sums[level] = (x & x_bit) || (y & y_bit) ? sums[level] + mean : mean;
            x ^= x_bit;
            if (x & x_bit) break;
            y ^= y_bit;
            if (y & y_bit) break;
            mean = rounded_mean(sums[level], (x_bit != 0) + (y_bit != 0));
        }
        if (level == depth) return mean;
    }
}

struct Blend {
    int first, second, first_weight, second_weight;
};

// Beyond the outermost pixel centres, OpenCV takes one pixel across, but blends a row with itself down.
__device__ inline Blend blend_at(int position, double scale, int length, bool is_across) {
    const float centre = (float)((position + 0.5) * scale - 0.5);
    const int before = (int)floorf(centre);
    const float share = is_across && (before < 0 || before >= length - 1) ? 0.0f : centre - before;
    return {min(max(before, 0), length - 1), min(before + 1, length - 1),
            (int)rintf((1.0f - share) * WEIGHT_ONE), (int)rintf(share * WEIGHT_ONE)};
}

__device__ inline int blend_row(Packed first, Packed second, int colour, const Blend& across) {
    const int shift = 10 * colour;
    return ((first >> shift & 255) * across.first_weight + (second >> shift & 255) * across.second_weight) >> 4;
}

// Sides are multiples of 32, so the middle is exactly a quarter of the picture.
__device__ inline bool is_in_middle(int position, int length) {
    return position >= length / 4 && position < length - length / 4;
}

__device__ inline unsigned crop_pixel(const Job& job, Blend across, Blend down, unsigned char* pixel) {
    const Packed top_left = halved_pixel(job, across.first, down.first);
    const Packed top_right = halved_pixel(job, across.second, down.first);
    const Packed bottom_left = halved_pixel(job, across.first, down.second);
    const Packed bottom_right = halved_pixel(job, across.second, down.second);
    unsigned brightness = 0;
    for (int colour = 0; colour < 3; ++colour) {
        const int upper = down.first_weight * blend_row(top_left, top_right, colour, across) >> 16;
        const int lower = down.second_weight * blend_row(bottom_left, bottom_right, colour, across) >> 16;
        brightness += pixel[colour] = (upper + lower + 2) >> 2;
    }
    return brightness;
}

// Resamples CROP_TILE columns by ROWS rows, and adds their part of the middle to the tally.
template <int ROWS>
__device__ inline void crop_tile(const Job& job, Tally& tally, unsigned char* crop, int width, int height, int tile) {
    __shared__ Blend blends[CROP_TILE + ROWS];
    const int thread = threadIdx.x, tiles_across = width / CROP_TILE;
    const int left = tile % tiles_across * CROP_TILE, top = tile / tiles_across * ROWS;
    if (thread < CROP_TILE) {
        blends[thread] = blend_at(left + thread, job.scale_x, job.columns, true);
    } else if (thread < CROP_TILE + ROWS) {
        blends[thread] = blend_at(top + thread - CROP_TILE, job.scale_y, job.rows, false);
    }
    __syncthreads();
    const int column = thread % CROP_TILE, x = left + column;
    unsigned middle_sum = 0;
    for (int row = thread / CROP_TILE; row < ROWS; row += THREADS / CROP_TILE) {
        const int y = top + row;
        const int brightness = crop_pixel(job, blends[column], blends[CROP_TILE + row], crop + (y * width + x) * 3);
        if (is_in_middle(x, width) && is_in_middle(y, height)) middle_sum += brightness;
    }
    add_over_block(&tally.middle_sum, middle_sum);
    finish_tile(&tally.tiles_cropped);
}

// The level of each byte value, in shared memory, once the whole crop is done.
__device__ inline const unsigned char* level_table(const Tally& tally, int width, int height) {
    static_assert(THREADS == 256, "one thread for each byte value");
    __shared__ unsigned char table[256];
    __shared__ double offset;
    if (threadIdx.x == 0) {
        const double middle = tally.middle_sum / (3.0 * (width / 2) * (height / 2));
        offset = INPUT_ZERO - LEVELS_PER_LOG * log(middle + BLACK_OFFSET);
    }
    __syncthreads();
    table[threadIdx.x] = min(max((int)rint(LOG_LEVELS[threadIdx.x] + offset), 0), 255);
    __syncthreads();
    return table;
}

// The input of a network that runs whole: leaves x height x width x 3 levels.
extern "C" __global__ void __launch_bounds__(THREADS)
crop_to_levels(const Job* jobs, unsigned* tickets, Tally* tallies, unsigned char* crops, size_t leaves,
               unsigned char* levels, size_t width, size_t height) {
    // One thread a pixel, because each pixel of a whole frame's small picture is the mean of very many.
    constexpr int ROWS = THREADS / CROP_TILE, LEVELS_TILE_PX = CROP_TILE * CROP_TILE;
    const int crop_tiles = width * height / THREADS;
    const Task task = draw_task(tickets, leaves, crop_tiles, width * height / LEVELS_TILE_PX);
    const Job job = jobs[task.leaf];
    if (!job.origin) return;
    Tally& tally = tallies[task.leaf];
    const size_t start = task.leaf * width * height * 3;
    if (task.is_first_phase) return crop_tile<ROWS>(job, tally, crops + start, width, height, task.tile);

    await_tiles(&tally.tiles_cropped, crop_tiles);
    const unsigned char* table = level_table(tally, width, height);
    for (int offset = threadIdx.x; offset < 3 * LEVELS_TILE_PX; offset += THREADS) {
        const size_t index = start + task.tile * 3 * LEVELS_TILE_PX + offset;
        levels[index] = table[crops[index]];
    }
}
