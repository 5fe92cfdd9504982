/* The copy kernel. hiprtc compiles this text on AMD, scripts/update-ptx translates it for
 * libhipcuda, and the tests run it over a simulated grid. It includes nothing, because hiprtc has
 * no standard headers.
 *
 * It writes only the bytes of each destination, and reads only the aligned 16-byte words that hold
 * bytes of the source, so it never crosses into another page. */

namespace sluice_kernel
{

using u64 = unsigned long long;

/* The layout of device/copy.h. */
struct Copy {
    u64 to;
    u64 from;
    u64 size;
};

struct List {
    unsigned ticket;
    unsigned count;
    Copy copies[256];
    volatile unsigned receipts[256];
};

struct alignas(16) Word {
    u64 low;
    u64 high;
};

constexpr u64 WORD = sizeof(Word);
/* Loads that a thread has in flight. One across the bus takes about a microsecond. */
constexpr u64 DEPTH = 4;

/* The threads that share one copy, and this thread's place among them. */
struct Team {
    u64 rank;
    u64 size;
};

/* The 16 bytes that start `skew` bytes into `first` and run on into `second`. */
__device__ inline Word splice(Word first, Word second, unsigned skew)
{
    const bool late = skew >= 8;
    const u64 a = late ? first.high : first.low;
    const u64 b = late ? second.low : first.high;
    const u64 c = late ? second.high : second.low;
    const unsigned bits = skew % 8 * 8;
    if (bits == 0)
        return {a, b};
    return {a >> bits | b << (64 - bits), b >> bits | c << (64 - bits)};
}

template <bool Skewed> __device__ inline Word load(const Word *from, unsigned skew)
{
    return Skewed ? splice(from[0], from[1], skew) : from[0];
}

template <bool Skewed>
__device__ inline void copy_words(Word *to, const Word *from, u64 count, unsigned skew, Team team)
{
    u64 at = team.rank;
    for (; at + (DEPTH - 1) * team.size < count; at += DEPTH * team.size) {
        Word words[DEPTH];
        for (u64 i = 0; i < DEPTH; i++)
            words[i] = load<Skewed>(from + at + i * team.size, skew);
        for (u64 i = 0; i < DEPTH; i++)
            to[at + i * team.size] = words[i];
    }
    for (; at < count; at += team.size)
        to[at] = load<Skewed>(from + at, skew);
}

__device__ inline void copy_bytes(u64 to, u64 from, u64 count, Team team)
{
    for (u64 at = team.rank; at < count; at += team.size)
        reinterpret_cast<char *>(to)[at] = reinterpret_cast<const char *>(from)[at];
}

__device__ inline void copy_range(Copy copy, Team team)
{
    const u64 to_boundary = (0 - copy.to) % WORD;
    const u64 head = to_boundary < copy.size ? to_boundary : copy.size;
    const u64 words = (copy.size - head) / WORD;
    const u64 tail_start = head + words * WORD;
    const auto skew = static_cast<unsigned>((copy.from + head) % WORD);

    auto *to = reinterpret_cast<Word *>(copy.to + head);
    const auto *from = reinterpret_cast<const Word *>(copy.from + head - skew);
    if (skew == 0)
        copy_words<false>(to, from, words, 0, team);
    else
        copy_words<true>(to, from, words, skew, team);
    copy_bytes(copy.to, copy.from, head, team);
    copy_bytes(copy.to + tail_start, copy.from + tail_start, copy.size - tail_start, team);
}

/* The list is across the bus, so a block reads only the count and the entries that it works on.
 * Blocks are dealt out to the copies in turn; with more copies than blocks, each takes several. */
__device__ inline void copy_share(const List *list)
{
    const unsigned count = list->count;
    if (count == 0)
        return;
    const unsigned block = blockIdx.x;
    const unsigned blocks = gridDim.x;
    const unsigned first = block % count;
    const u64 teammates = (blocks - first + count - 1) / count;
    const Team team = {u64{block / count} * blockDim.x + threadIdx.x, teammates * blockDim.x};
    for (unsigned i = first; i < count; i += blocks)
        copy_range(list->copies[i], team);
}

} // namespace sluice_kernel

extern "C" __global__ void sluice_copy(sluice_kernel::List *list, unsigned ticket)
{
    const bool wanted = list->ticket == ticket;
    if (wanted)
        sluice_kernel::copy_share(list);
    __syncthreads();
    if (wanted && threadIdx.x + 1 == blockDim.x) {
        __threadfence_system();
        list->receipts[blockIdx.x] = ticket;
    }
}
