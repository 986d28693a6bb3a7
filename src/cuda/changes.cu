/* The kernels of a mirrored arena that moves only its changes. They are built into an image that
 * launch.c embeds, so that the core links as plain C.
 *
 * `data` is what the user's kernels work on, `host` the host's pages, and `twin` the device's
 * record of what those hold. A warp takes a page of 4 KiB, in pieces of 512 bytes. */

constexpr unsigned WARP = 32, WARPS = 8, PIECES = 8;

static __device__ size_t first_item() {
    return size_t(blockIdx.x) * WARPS + threadIdx.x / WARP;
}

static __device__ size_t word_at(size_t page, unsigned piece) {
    return (page * PIECES + piece) * WARP + threadIdx.x % WARP;
}

/* Gives the host the pieces that differ from their twins. Each block adds their number to its own
 * tally, since atomic additions to host memory would queue up on the bus. */
extern "C" __global__ void __launch_bounds__(WARP *WARPS)
    umnest_return_changes(const uint4 *data, uint4 *twin, uint4 *host, unsigned *tallies,
                          size_t count) {
    __shared__ unsigned tally;
    if (threadIdx.x == 0)
        tally = 0;
    __syncthreads();
    unsigned changed = 0;
    for (size_t page = first_item(); page < count; page += size_t(gridDim.x) * WARPS) {
        uint4 now[PIECES], before[PIECES];
        for (unsigned piece = 0; piece < PIECES; piece++) {
            now[piece] = data[word_at(page, piece)];
            before[piece] = twin[word_at(page, piece)];
        }
#pragma unroll
        for (unsigned piece = 0; piece < PIECES; piece++) {
            const uint4 a = now[piece], b = before[piece];
            if (!__any_sync(~0U, (a.x ^ b.x) | (a.y ^ b.y) | (a.z ^ b.z) | (a.w ^ b.w)))
                continue;
            twin[word_at(page, piece)] = host[word_at(page, piece)] = a;
            changed++;
        }
    }
    if (changed && threadIdx.x % WARP == 0)
        atomicAdd(&tally, changed);
    __syncthreads();
    if (threadIdx.x == 0 && tally)
        tallies[blockIdx.x] += tally;
}

/* Reads the listed pages from the host. */
extern "C" __global__ void __launch_bounds__(WARP *WARPS)
    umnest_fetch_pages(uint4 *data, uint4 *twin, const uint4 *host, const unsigned *pages,
                       size_t count) {
    for (size_t item = first_item(); item < count; item += size_t(gridDim.x) * WARPS) {
        const size_t page = pages[item];
        uint4 words[PIECES];
        for (unsigned piece = 0; piece < PIECES; piece++)
            words[piece] = host[word_at(page, piece)];
        for (unsigned piece = 0; piece < PIECES; piece++)
            data[word_at(page, piece)] = twin[word_at(page, piece)] = words[piece];
    }
}
