// Training in mixed precision on NVIDIA's tensor cores: the vocabulary of mixed_*.cl.
//
// A warp takes a strip of 16 positions and keeps it in registers, in blocks of 8 features. With lane = 4 g + t, a lane
// holds positions 2g and 2g + 1 of features 2t and 2t + 1. One product's result is then the next one's operand as it
// stands, so a whole layer runs without touching memory.
//
// Products round their operands to 16 bits: fp16 on the way forward, for its digits, and bf16 on the way back, for its
// range. What stays inside a layer, or waits for the backward pass, goes to a stash in bf16. Sums are float32.
// Past a tensor's last position, a stash holds finite numbers, and a gradient's holds zeros.
//
// These operations have their shapes compiled in, so a test of one costs nothing, and most addresses are constants.

typedef float4 Block;  // the two positions of the first feature, then those of the second

typedef struct {
    int number, lane, g, t;
    int at;  // the lane's first position
} Strip;

INLINE Strip strip_of(int number, int lane) {
    return (Strip){number, lane, lane >> 2, lane & 3, 16 * number + 2 * (lane >> 2)};
}

enum { FORWARD, BACKWARD };

INLINE uint narrowed(float2 pair) {
    uint word;
    __asm__("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(pair.x), "f"(pair.y));
    return word;
}

INLINE uint rounded(float2 pair, int way) {
    uint word;
    __asm__("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(pair.x), "f"(pair.y));
    return way == FORWARD ? word : narrowed(pair);
}

// A block for a product: the lane's two features at its even position, and at its odd one.
INLINE uint2 operand_of(Block x, const int way) { return (uint2)(rounded(x.even, way), rounded(x.odd, way)); }

#define MMA_8(type, c, a, b)                                                                                       \
    __asm__ volatile("mma.sync.aligned.m16n8k8.row.col.f32." type "." type ".f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, " \
        "{%0,%1,%2,%3};" : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a.x), "r"(a.y), "r"(b))
#define MMA_16(type, c, a, b)                                                                                \
    __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 {%0,%1,%2,%3}, "         \
        "{%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])             \
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))

// sum + x Wᵀ for 8 × 8 weights, of which the lane gives W[g][2t] and W[g][2t + 1].
INLINE Block multiply_add(uint2 x, uint weights, Block sum, const int way) {
    float c[4] = {sum.x, sum.z, sum.y, sum.w};
    if (way == FORWARD) MMA_8("f16", c, x, weights);
    else MMA_8("bf16", c, x, weights);
    return (Block)(c[0], c[2], c[1], c[3]);
}

// The same for two blocks of x, each with its weights, in the time of one.
INLINE Block multiply_add_two(uint4 x, uint2 weights, Block sum, const int way) {
    float c[4] = {sum.x, sum.z, sum.y, sum.w};
    if (way == FORWARD) MMA_16("f16", c, x, weights);
    else MMA_16("bf16", c, x, weights);
    return (Block)(c[0], c[2], c[1], c[3]);
}

// The value of the lane whose number differs in these bits.
INLINE float swapped(float x, const int bits) {
    __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(x) : "r"(bits));
    return x;
}

INLINE float from_lane(float x, int lane) {
    __asm__ volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+f"(x) : "r"(lane));
    return x;
}

INLINE float quad_sum(float x) { return x += swapped(x, 1), x + swapped(x, 2); }
INLINE float quad_max(float x) { return x = fmax(x, swapped(x, 1)), fmax(x, swapped(x, 2)); }

// Each position's sum, and its maximum, over a block's features.
INLINE float2 feature_sums(Block x) { return (float2)(quad_sum(x.x + x.z), quad_sum(x.y + x.w)); }
INLINE float2 feature_maxima(Block x) { return (float2)(quad_max(fmax(x.x, x.z)), quad_max(fmax(x.y, x.w))); }

// The work-group draws these weights into its L1 cache at once, so that no warp waits for them one by one.
// A copy that nobody reads does it; `prefetch` does less.
INLINE void warm(Team *team, In weights) {
    int fitting = min(weights.rows * weights.stride, 1 << 14);
    _Pragma("nounroll") for (int i = 8 * get_local_id(0); i < fitting; i += 8 * GROUP)
        __asm__ volatile("cp.async.ca.shared.global [%0], [%1], 4;"
            :: "r"((uint)(size_t)team->unread), "l"(&AT(weights, 0, i)));
}

// No launch that reads weights writes them, so these loads may overtake stores. They are volatile, or the compiler
// would lift them all out of the loop over the strips, and run out of registers.
INLINE float2 load_weights(global const float *from) {
    float x, y;
    __asm__ volatile("ld.global.nc.v2.f32 {%0,%1}, [%2];" : "=f"(x), "=f"(y) : "l"(from));
    return (float2)(x, y);
}

// Brings tile n of a row's `count` into tiles[n % 4], in their order. They lie four by four, but for the last few.
INLINE void load_tile(uint tiles[4], global const float *row, int lane, const int n, const int count) {
    if (n >= count / 4 * 4)
        __asm__ volatile("ld.global.nc.u32 %0, [%1];" : "=r"(tiles[n % 4]) : "l"(row + lane + 32 * n));
    else if (n % 4 == 0)
        __asm__ volatile("ld.global.nc.v4.u32 {%0,%1,%2,%3}, [%4];"
            : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3]) : "l"(row + 4 * lane + 32 * n));
}

// sums += x Wᵀ. A row of packed weights holds just these tiles of 8 × 8, in the order of their use.
INLINE void multiply_blocks(In packed, int row, Strip strip, uint2 *x, const int inputs, Block *sums,
                            const int outputs, const int way) {
    const int paired = inputs / 2 * 2 * outputs;
    uint tiles[4];
    UNROLL for (int n = 0; n < inputs * outputs; n++) {
        load_tile(tiles, &AT(packed, row, 0), strip.lane, n, inputs * outputs);
        int i = n / (2 * outputs) * 2, j = n < paired ? n / 2 % outputs : n - paired;
        if (n >= paired) sums[j] = multiply_add(x[i], tiles[n % 4], sums[j], way);
        else if (n % 2)
            sums[j] = multiply_add_two((uint4)(x[i], x[i + 1]), (uint2)(tiles[n % 4 - 1], tiles[n % 4]), sums[j], way);
    }
}

// A block of a bias or a gain. Past its end lie other weights, which are as finite.
INLINE Block for_features(In vector, Strip strip, int block) {
    return vector.rows ? load_weights(&AT(vector, 0, 2 * strip.t) + 8 * block).xxyy : 0;
}

// The lane's positions in the row that lies `below` rows under `row`. All blocks share the address of `row`.
INLINE global float2 *pair_at(Tensor x, Strip strip, int row, int below) {
    return (global float2 *)(&AT(x, row, strip.at) + below * x.stride);
}

#define LOCAL_AT(t, row, at) ((t).local_memory[(t).start + (row) * (t).stride + (at)])

// x where mixed/local.py has put it instead. Only `load_pair`, `store_pair` and `load_beside` reach it there.
INLINE Tensor kept_locally(Team *team, Tensor x, int stride) {
    return x.is_local = true, x.local_memory = team->local_memory, x.start = 0, x.stride = stride, x;
}

INLINE bool has_row(Tensor x, int row, int below) { return x.rows % 8 == 0 || row + below < x.rows; }

// Zero past the last position and the last row.
INLINE float2 load_pair(In x, Strip strip, int row, int below) {
    float2 pair = 0;
    if ((x.length % 16 == 0 || strip.at < x.length) && has_row(x, row, below))
        pair = x.is_local ? *(local float2 *)&LOCAL_AT(x, row + below, strip.at) : *pair_at(x, strip, row, below);
    return (float2)(pair.x, x.length % 2 && strip.at + 1 == x.length ? 0 : pair.y);
}

// It also fills the row's padding, since memory takes whole sectors fastest.
INLINE void store_pair(Out y, Strip strip, int row, int below, float2 pair) {
    if ((y.stride % 16 && strip.at >= y.stride) || !has_row(y, row, below)) return;
    if (y.is_local) *(local float2 *)&LOCAL_AT(y, row + below, strip.at) = pair;
    else *pair_at(y, strip, row, below) = pair;
}

INLINE Block load_features(In x, Strip strip, int block) {
    return (Block)(load_pair(x, strip, 2 * strip.t, 8 * block), load_pair(x, strip, 2 * strip.t, 8 * block + 1));
}

INLINE void store_features(Out y, Strip strip, int block, Block x) {
    store_pair(y, strip, 2 * strip.t, 8 * block, x.lo), store_pair(y, strip, 2 * strip.t, 8 * block + 1, x.hi);
}

INLINE void deposit_features(Sum y, Strip strip, int first, Block *x, const int blocks) {
    if (y.adds) UNROLL for (int j = 0; j < blocks; j++) x[j] += load_features(y, strip, first + j);
    UNROLL for (int j = 0; j < blocks; j++) store_features(y, strip, first + j, x[j]);
}

INLINE Block within_strip(Block x, Strip strip, int length) {
    if (length % 16 == 0) return x;
    return strip.at + (int4)(0, 1, 0, 1) < length ? x : (Block)0;
}

INLINE Block kept_in_block(Dropout dropout, Strip strip, int block, int length) {
    int first = element_number(dropout, 8 * block + 2 * strip.t, strip.at, length), below = dropout.skipped + length;
    return kept_among(dropout, first + (int4)(0, 1, below, below + 1));
}

// A stash has a row for each strip, and 64 words for each block: [8 pairs of positions][8 features].
INLINE global uint2 *stashed(Tensor stash, Strip strip, int block) {
    return (global uint2 *)&AT(stash, strip.number, 2 * strip.lane) + 32 * block;
}

INLINE Block widened(uint2 words) { return as_float4((uint4)(words << 16, words & 0xFFFF0000u).xzyw); }

INLINE void stash_away(Out stash, Strip strip, int block, Block x) {
    __asm__ volatile("st.global.L1::no_allocate.v2.u32 [%0], {%1,%2};"  // it would push the weights out
        :: "l"(stashed(stash, strip, block)), "r"(narrowed(x.lo)), "r"(narrowed(x.hi)));
}

// Two of the four halves of `words`, by the numbers of their bytes.
INLINE uint halves(uint2 words, uint bytes) {
    __asm__("prmt.b32 %0, %1, %2, %0;" : "+r"(bytes) : "r"(words.x), "r"(words.y));
    return bytes;
}

// A stashed block as a product's operand in bf16.
INLINE uint2 by_position(uint2 words) { return (uint2)(halves(words, 0x5410), halves(words, 0x7632)); }

// The word of the lane's first feature that holds any position.
INLINE global uint *word_at(Tensor stash, int block, int position, int t) {
    return (global uint *)&AT(stash, position >> 4, 64 * block + 4 * (position & 14) + 2 * t);
}

INLINE uint at_position(In stash, int block, int position, int t) {
    return halves(*(global const uint2 *)word_at(stash, block, position, t), position & 1 ? 0x7632 : 0x5410);
}

// `activation`, but that GELU makes do with the hardware's tanh, which is as exact as fp16.
INLINE Block quick_activation(int kind, Block x, Block *slope) {
    if (kind != GELU) return activation(kind, x, slope);
    Block square = x * x, s = 0.5f + 0.5f * quick_tanh(x * (GELU_LINEAR / 2 + GELU_CUBIC / 2 * square)), y = x * s;
    return *slope = gelu_slope(square, s, y), y;
}

#define ONES ((uint2)0x3F803F80)  // in bf16

// sum + a bᵀ in bf16, for a [16, 16] and b [8, 16].
INLINE float4 outer_add(uint4 a, uint2 b, float4 sum) {
    float c[4] = {sum.x, sum.y, sum.z, sum.w};
    MMA_16("bf16", c, a, b);
    return (float4)(c[0], c[1], c[2], c[3]);
}
