// How attention in mixed precision reaches its heads, and how it chooses its queries.
//
// q, k and v lie side by side in one stash. A head is 1, 2, 4 or 8 features of a block, so a warp reads whole blocks,
// and clears the other heads' features in one operand of each score.

typedef struct {
    int block;
    int2 own;   // which of the lane's two features are the head's
    uint mask;  // the same, as bits of two bf16
} Head;

INLINE Head head_of(int number, int d, int t) {
    if (d == 8) return (Head){number, (int2)-1, -1};
    int2 own = as_uint2(2 * t + (int2)(0, 1) - number * d % 8) < (uint)d;
    if (d > 1) own.y = own.x;  // it is so already, but the compiler cannot tell
    return (Head){number * d / 8, own, (own.x & 0xFFFF) | own.y << 16};
}

// start + the products of the lane's two positions in `own` with 8 others, summed over a block's features in bf16.
INLINE Block score(uint2 own, uint others, Block start) { return multiply_add(own, others, start, BACKWARD); }

// A number that sorts as x does, and in whose low bits an earlier position wins a tie. A NaN comes first.
INLINE uint rank_key(float x, int position, uint low_bits) {
    return x == x ? as_uint(fmax(x, 0)) & ~low_bits | 0x80000000 | low_bits - position : ~position;
}

// `importance` and `top_k` in one, with a warp for each head. A lane ranks the queries of every fourth strip, which
// are `held` in all.
OPERATION select_queries(Team *team, In qkv, int length, int d, const int samples, uint stream, const int held,
                         Out selected) {
    const uint low_bits = (1 << 32 - clz(32 * held - 1)) - 1;
    stream = open_stream(random_bits(team->key, stream));
    FOR_EACH(team, number, selected.rows, lane, 32, 1) {
        int g = lane >> 2, t = lane & 3;
        Head head = head_of(number, d, t);
        uint keys[MOST_BLOCKS], ranks[32] = {0};
        UNROLL for (int j = 0; 8 * j < samples; j++) {  // those past the last repeat it, and count zero in the mean
            int key = mul_hi(draw(stream, number * samples + min(8 * j + g, samples - 1)), (uint)length);
            keys[j] = at_position(qkv, qkv.length / 192 + head.block, key, t) & head.mask;
        }
        UNROLL_PAIRS for (int first = 0; first < qkv.rows; first += 4) {
            uint2 queries[4], own = 0;
            UNROLL for (int i = 0; i < 4; i++)
                queries[i] = by_position(*stashed(qkv, strip_of(min(first + i, qkv.rows - 1), lane), head.block));
            UNROLL for (int i = 0; i < 4 && first + i < qkv.rows; i++) {
                Block largest = -INFINITY, total = 0;
                UNROLL for (int j = 0; 8 * j < samples; j++) {
                    Block scores = score(queries[i], keys[j], 0);
                    largest = fmax(largest, scores);
                    total += 8 * j + 2 * t + (int4)(0, 0, 1, 1) < samples ? scores : (Block)0;
                }
                float2 importance = feature_maxima(largest) * samples - feature_sums(total);
                int at = 16 * (first + i) + 2 * g;
                if (i == t && at < length) own.x = rank_key(importance.x, at, low_bits);
                if (i == t && at + 1 < length) own.y = rank_key(importance.y, at + 1, low_bits);
            }
            UNROLL for (int i = held - 1; i >= 2; i--) ranks[i] = ranks[i - 2];
            ranks[0] = own.x, ranks[1] = own.y;
        }
        uint last = 0;  // below it, a difference wraps round to the top
        NO_UNROLL for (int first = 0; first < selected.length; first += 32) {
            uint own = 0;
            UNROLL_FOURS for (int place = 0; place < min(selected.length - first, 32); place++) {
                uint best = 0;
                UNROLL for (int i = 0; i < held; i++) best = max(best, ranks[i] - last);
                __asm__ volatile("redux.sync.max.u32 %0, %0, -1;" : "+r"(best));
                last += best;
                if (lane == place) own = last;
            }
            if (first + lane < selected.length) AT(selected, number, first + lane) = ~own & low_bits;
        }
    }
}

// A block's means over all positions.
INLINE Block block_means(In x, int block, int lane, int length) {
    Block sum = 0;
    UNROLL_LOADS for (int number = 0; number < x.rows; number++) {
        Strip strip = strip_of(number, lane);
        sum += within_strip(widened(*stashed(x, strip, block)), strip, length);
    }
    float2 mean = (sum.even + sum.odd) * reciprocal((float)length);
    UNROLL for (int bit = 4; bit < 32; bit *= 2) mean += (float2)(swapped(mean.x, bit), swapped(mean.y, bit));
    return mean.xxyy;
}

// Sets `blocks` of y from `to` on, at every position, to the means of x's from `from` on. Without x, to zero.
INLINE void fill_means(Team *team, In x, int from, Out y, int to, int blocks, int length) {
    FOR_EACH(team, block, blocks, lane, 32, 1) {
        Block mean = x.rows ? block_means(x, from + block, lane, length) : 0;
        UNROLL_LOADS for (int number = 0; number < y.rows; number++) {
            Strip strip = strip_of(number, lane);
            stash_away(y, strip, to + block, within_strip(mean, strip, length));
        }
    }
}

// Gives every query the mean of the values. `attend_mixed` then overwrites the selected ones.
OPERATION mean_values_mixed(Team *team, In qkv, Out y, int length) {
    fill_means(team, qkv, 2 * y.length / 64, y, 0, y.length / 64, length);
}

// As if no query were selected: the two later passes put in those that are.
OPERATION mean_values_mixed_backward(Team *team, In dy, Out dqkv, int length) {
    fill_means(team, dy, 0, dqkv, 2 * dy.length / 64, dy.length / 64, length);
    fill_means(team, ABSENT, 0, dqkv, 0, dy.length / 64, length);
}

// Before `attend_mixed_queries`, where some positions have no query.
OPERATION clear_queries(Team *team, Out dqkv, int length) {
    fill_means(team, ABSENT, 0, dqkv, 0, dqkv.length / 192, length);
}
