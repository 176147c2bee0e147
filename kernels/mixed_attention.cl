// Plain and probabilistic attention in bf16, from stash to stash, in the same three passes as attention.cl,
// or in two where the queries are few.
//
// A warp owns a strip of one head's queries, or in the last pass of its keys, and meets the others a strip at a time.
// That gives two blocks of scores: with the even others, and with the odd ones.
// `lse` [heads, ·] goes by the queries' numbers, which are their positions unless they are `selected`, or the first
// `skipped` positions have none. In that case y and dy go by the numbers too.

typedef struct {
    Strip strip;
    Head head;
    int2 positions;  // the lane's two. Selected ones past the count repeat the last
    int2 real;
    bool scattered;
} Owned;

INLINE Owned owned(int head, int worker, int d, In selected) {
    Strip strip = strip_of(worker >> 5, worker & 31);
    int2 numbers = strip.at + (int2)(0, 1), last = min(numbers, selected.length - 1);
    Owned own = {strip, head_of(head, d, strip.t), numbers, -1, selected.rows};
    if (own.scattered) {
        own.positions = (int2)(AT(selected, head, last.x), AT(selected, head, last.y));
        own.real = numbers == last;
    }
    return own;
}

// The same queries where they lie in qkv.
INLINE Owned in_qkv(Owned own, int skipped, int length) {
    if (!skipped) return own;
    int2 positions = own.positions + skipped;
    return (Owned){own.strip, own.head, min(positions, length - 1), positions < length, true};
}

// The head's block, counted from `first`, in the strip of the others that comes `later` ones after `number`.
INLINE uint2 load_others(In x, int first, Owned own, int number, int later) {
    return by_position(stashed(x, strip_of(number, own.strip.lane), own.head.block)[32 * first + later * x.stride / 2]);
}

INLINE uint2 load_owned(In x, int first, Owned own) {
    if (!own.scattered) return load_others(x, first, own, own.strip.number, 0) & own.head.mask;
    int block = first + own.head.block, t = own.strip.t;
    uint2 words = (uint2)(at_position(x, block, own.positions.x, t), at_position(x, block, own.positions.y, t));
    return words & own.head.mask;
}

// `words` are by feature, as in a stash.
INLINE void store_in_order(Out y, int first, Owned own, uint2 words) {
    global uint *to = (global uint *)stashed(y, own.strip, first + own.head.block);
    if (own.head.own.x && own.head.own.y) *(global uint2 *)to = words;
    else if (own.head.own.x) to[0] = words.x;
    else if (own.head.own.y) to[1] = words.y;
}

INLINE void store_owned(Out y, int first, Owned own, Block x) {
    uint2 words = (uint2)(narrowed(x.lo), narrowed(x.hi));
    if (!own.scattered) return store_in_order(y, first, own, words);
    UNROLL for (int i = 0; i < 2; i++) {
        int position = i ? own.positions.y : own.positions.x, real = i ? own.real.y : own.real.x;
        global ushort *to = (global ushort *)word_at(y, first + own.head.block, position, own.strip.t) + (position & 1);
        if (real && own.head.own.x) to[0] = words.x >> 16 * i;
        if (real && own.head.own.y) to[2] = words.y >> 16 * i;
    }
}

// Before a lane overwrites what another has stored.
INLINE void meet_in_warp(void) { __asm__ volatile("bar.warp.sync -1;" ::: "memory"); }

INLINE uint transposed(uint tile) {
    __asm__ volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(tile));
    return tile;
}

INLINE uint4 as_weights(Block even, Block odd) {
    return (uint4)(narrowed(even.xz), narrowed(even.yw), narrowed(odd.xz), narrowed(odd.yw));
}

INLINE uint2 by_feature(uint2 others) { return (uint2)(transposed(others.x), transposed(others.y)); }

// sum + the others' features, weighted.
INLINE Block blend(uint4 weights, uint2 features, Block sum) { return outer_add(weights, features, sum.xzyw).xzyw; }

// The scores with a strip of keys. In the `last` one, those past the end are UNSEEN.
INLINE void score_keys(uint2 query, uint2 keys, Owned own, const bool last, int length, Block scores[2]) {
    UNROLL for (int odd = 0; odd < 2; odd++) {
        Block start = 0;
        if (last && length % 16)
            start = 4 * own.strip.t + (int4)(0, 0, 2, 2) + odd < length % 16 ? start : (Block)UNSEEN;
        scores[odd] = score(query, odd ? keys.y : keys.x, start);
    }
}

#define STRIPS_AT_ONCE 4  // of keys
#define LAST_STRIPS 6     // at most: they come together, and hold the end

INLINE int last_few(In qkv) { return max(qkv.rows - LAST_STRIPS + STRIPS_AT_ONCE - 1, 0) & -STRIPS_AT_ONCE; }

typedef struct {
    Block sum, total;  // of the weighted values and of the weights, both relative to the largest score so far
    float2 largest;
} Softmax;

INLINE void attend_to(Softmax *so_far, In qkv, Owned own, uint2 query, int first, const int strips, const bool ends,
                      int length, float scale) {
    int blocks = qkv.length / 192;
    uint2 keys[LAST_STRIPS], values[LAST_STRIPS];
    Block scores[LAST_STRIPS][2], top = so_far->largest.xyxy;
    UNROLL for (int i = 0; i < strips; i++)
        keys[i] = load_others(qkv, blocks, own, first, i), values[i] = load_others(qkv, 2 * blocks, own, first, i);
    UNROLL for (int i = 0; i < strips; i++) {
        score_keys(query, keys[i], own, ends && i == strips - 1, length, scores[i]);
        top = fmax(top, fmax(scores[i][0], scores[i][1]));
    }
    float2 next = feature_maxima(top), drop = scale * (so_far->largest - next);
    Block fade = (float2)(power2(drop.x), power2(drop.y)).xyxy, level = scale * next.xyxy;
    if (last_few(qkv)) so_far->sum *= fade, so_far->total *= fade;
    so_far->largest = next;
    UNROLL for (int i = 0; i < strips; i++) {
        uint4 weights = as_weights(power2(scale * scores[i][0] - level), power2(scale * scores[i][1] - level));
        so_far->sum = blend(weights, by_feature(values[i]), so_far->sum);
        so_far->total = blend(weights, ONES, so_far->total);
    }
}

#define FEW_STRIPS 2  // of queries, as in layers.py

// A warp takes so many `strips` of a head's queries. With `means` it has them all, and does `mean_values_mixed` too.
OPERATION attend_mixed(Team *team, In qkv, In selected, int length, int d, float scale, Out y, Out lse, int skipped,
                       const int strips, const int means) {
    scale *= M_LOG2E_F;
    FOR_EACH(team, head, lse.rows, worker, 2 * lse.length / strips, 1) {
        Owned own[FEW_STRIPS];
        uint2 query[FEW_STRIPS];
        UNROLL for (int i = 0; i < strips; i++) {
            own[i] = owned(head, worker + 32 * i, d, selected);
            query[i] = load_owned(qkv, 0, in_qkv(own[i], skipped, length));
        }
        Block mean = means ? block_means(qkv, qkv.length / 96 + own[0].head.block, worker, length) : 0;
        Softmax all[FEW_STRIPS];
        UNROLL for (int i = 0; i < strips; i++) all[i] = (Softmax){(Block)0, (Block)0, (float2)UNSEEN};
        NO_UNROLL for (int first = 0; first < last_few(qkv); first += STRIPS_AT_ONCE)
            UNROLL for (int i = 0; i < strips; i++)
                attend_to(all + i, qkv, own[0], query[i], first, STRIPS_AT_ONCE, false, length, scale);
        UNROLL for (int i = 0; i < strips; i++)
            attend_to(all + i, qkv, own[0], query[i], last_few(qkv), qkv.rows - last_few(qkv), true, length, scale);
        if (means) {
            UNROLL_LOADS for (int number = 0; number < y.rows; number++) {
                Owned each = owned(head, 32 * number + worker, d, ABSENT);
                store_owned(y, 0, each, within_strip(mean, each.strip, length));
            }
            meet_in_warp();
        }
        UNROLL for (int i = 0; i < strips; i++) {
            store_owned(y, 0, own[i], all[i].sum * reciprocal(all[i].total.lo.xyxy));
            float2 level = scale * all[i].largest + logarithm2(all[i].total).lo;
            if (own[i].strip.t == 0) *pair_at(lse, own[i].strip, head, 0) = level;
        }
    }
}

typedef struct {
    uint2 query, gradient;
    Block level, mean;  // its log-sum-exp, and dy·y
} OwnQueries;

// sum + what these strips of keys add to the queries' gradient, but for the scale.
INLINE Block pull_of_keys(Block sum, In qkv, Owned own, OwnQueries q, int first, const int strips, const bool ends,
                          int length, float log_scale) {
    int blocks = qkv.length / 192;
    uint2 keys[LAST_STRIPS], values[LAST_STRIPS];
    UNROLL for (int i = 0; i < strips; i++)
        keys[i] = load_others(qkv, blocks, own, first, i), values[i] = load_others(qkv, 2 * blocks, own, first, i);
    UNROLL for (int i = 0; i < strips; i++) {
        Block scores[2];
        score_keys(q.query, keys[i], own, ends && i == strips - 1, length, scores);
        Block even = power2(log_scale * scores[0] - q.level) * score(q.gradient, values[i].x, -q.mean);
        Block odd = power2(log_scale * scores[1] - q.level) * score(q.gradient, values[i].y, -q.mean);
        sum = blend(as_weights(even, odd), by_feature(keys[i]), sum);
    }
    return sum;
}

// Also leaves `delta` = dy·y for the keys' pass and, unless all attend, q and dy side by side in `lined_up`.
OPERATION attend_mixed_queries(Team *team, In qkv, In selected, int length, int d, float scale, In y, In lse, In dy,
                               Out dqkv, Out delta, Out lined_up, int skipped) {
    float log_scale = scale * M_LOG2E_F;
    FOR_EACH(team, head, lse.rows, worker, 2 * lse.length, 1) {
        Owned own = owned(head, worker, d, selected), placed = in_qkv(own, skipped, length);
        uint2 query = load_owned(qkv, 0, placed), gradient = load_owned(dy, 0, own) & as_uint2(own.real);
        Block level = (*pair_at(lse, own.strip, head, 0)).xyxy, sum = 0;
        Block mean = feature_sums(widened(by_position(gradient)) * widened(by_position(load_owned(y, 0, own)))).xyxy;
        OwnQueries queries = {query, gradient, level, mean};
        _Pragma("nounroll") for (int first = 0; first < last_few(qkv); first += STRIPS_AT_ONCE)
            sum = pull_of_keys(sum, qkv, own, queries, first, STRIPS_AT_ONCE, false, length, log_scale);
        sum = pull_of_keys(sum, qkv, own, queries, last_few(qkv), qkv.rows - last_few(qkv), true, length, log_scale);
        store_owned(dqkv, 0, placed, scale * sum);
        if (own.strip.t == 0) *pair_at(delta, own.strip, head, 0) = mean.lo;
        if (lined_up.rows) {
            store_in_order(lined_up, 0, own, by_position(query));
            store_in_order(lined_up, qkv.length / 192, own, by_position(gradient));
        }
    }
}

// A strip of queries, as the owners of keys meet it.
typedef struct {
    uint2 query, gradient;
    float4 level, mean;  // of queries 4t to 4t + 3
    uint2 query_features, gradient_features;
} OtherQueries;

INLINE OtherQueries other_queries(uint2 query, uint2 gradient, float4 level, float4 mean) {
    return (OtherQueries){query, gradient, level, mean, by_feature(query), by_feature(gradient)};
}

typedef struct {
    uint2 key, value;
    Block key_sum, value_sum;  // their gradients, but for the keys' scale
} OwnKeys;

// Adds what these queries give to the sums, and returns the scores' gradients. The scores begin at `start`.
INLINE uint4 pull_of_queries(OwnKeys *k, OtherQueries q, Block start, float log_scale, float share) {
    Block even = power2(log_scale * score(k->key, q.query.x, start) - q.level.xxzz);
    Block odd = power2(log_scale * score(k->key, q.query.y, start) - q.level.yyww);
    k->value_sum = blend(as_weights(even - share, odd - share), q.gradient_features, k->value_sum);
    even *= score(k->value, q.gradient.x, -q.mean.xxzz), odd *= score(k->value, q.gradient.y, -q.mean.yyww);
    uint4 dscores = as_weights(even, odd);
    k->key_sum = blend(dscores, q.query_features, k->key_sum);
    return dscores;
}

INLINE void store_keys(Out dqkv, Owned own, OwnKeys k, int length, float scale) {
    store_owned(dqkv, dqkv.length / 192, own, within_strip(scale * k.key_sum, own.strip, length));
    store_owned(dqkv, dqkv.length / 96, own, within_strip(k.value_sum, own.strip, length));
}

// dy starts at block `dy_first` of its stash. With `selected` queries, dv already holds the mean of dy over all
// positions, from which theirs is taken out again.
OPERATION attend_mixed_keys(Team *team, In qkv, int length, int d, float scale, In q, In dy, int dy_first, In lse,
                            In delta, Out dqkv, const int selected) {
    int blocks = qkv.length / 192;
    float log_scale = scale * M_LOG2E_F, share = selected ? reciprocal((float)length) : 0;
    FOR_EACH(team, head, lse.rows, worker, 32 * qkv.rows, 1) {
        Owned own = owned(head, worker, d, ABSENT);
        OwnKeys k = {load_owned(qkv, blocks, own), load_owned(qkv, 2 * blocks, own), (Block)0, (Block)0};
        if (selected) k.value_sum = widened(*stashed(dqkv, own.strip, 2 * blocks + own.head.block));
        UNROLL_FOURS for (int number = 0; number < q.rows; number++) {
            uint2 queries = load_others(q, 0, own, 0, number), gradients = load_others(dy, dy_first, own, 0, number);
            int at = 4 * own.strip.t;
            float4 level = (&WIDE_AT(lse, head, at))[4 * number], mean = (&WIDE_AT(delta, head, at))[4 * number];
            pull_of_queries(&k, other_queries(queries, gradients, level, mean), 0, log_scale, share);
        }
        store_keys(dqkv, own, k, length, scale);
    }
}

// As they are stashed, so that nothing waits for them yet.
INLINE void load_keys(In qkv, Owned own, int first, uint2 keys[LAST_STRIPS], uint2 values[LAST_STRIPS]) {
    UNROLL for (int i = 0; i < LAST_STRIPS; i++) {
        Strip strip = strip_of(min(first + i, qkv.rows - 1), own.strip.lane);
        keys[i] = *stashed(qkv, strip, qkv.length / 192 + own.head.block);
        values[i] = *stashed(qkv, strip, qkv.length / 96 + own.head.block);
    }
}

// The whole backward pass where a head's queries are so few that one warp holds them all. It meets each key once.
OPERATION attend_mixed_backward(Team *team, In qkv, In selected, int length, int d, float scale, In y, In lse, In dy,
                                Out dqkv, int skipped) {
    int strips = lse.length / 16;
    float log_scale = scale * M_LOG2E_F, share = selected.rows ? reciprocal((float)length) : 0;
    FOR_EACH(team, head, lse.rows, lane, 32, 1) {
        Owned whole = owned(head, lane, d, ABSENT), placed[FEW_STRIPS];
        uint2 keys[LAST_STRIPS], values[LAST_STRIPS], query[FEW_STRIPS], gradient[FEW_STRIPS], result[FEW_STRIPS];
        load_keys(qkv, whole, 0, keys, values);
        UNROLL for (int i = 0; i < strips; i++) {
            Owned own = owned(head, 32 * i + lane, d, selected);
            query[i] = load_owned(qkv, 0, placed[i] = in_qkv(own, skipped, length));
            gradient[i] = load_owned(dy, 0, own) & as_uint2(own.real), result[i] = load_owned(y, 0, own);
        }
        Block passed = selected.rows ? block_means(dy, whole.head.block, lane, length) : 0, sums[FEW_STRIPS] = {0};
        OtherQueries q[FEW_STRIPS];
        UNROLL for (int i = 0, t = whole.strip.t; i < strips; i++) {
            float2 own = feature_sums(widened(by_position(gradient[i])) * widened(by_position(result[i])));
            float4 mean = (float4)(from_lane(own.x, 8 * t), from_lane(own.y, 8 * t), from_lane(own.x, 8 * t + 4),
                                   from_lane(own.y, 8 * t + 4));
            q[i] = other_queries(query[i], gradient[i], WIDE_AT(lse, head, 16 * i + 4 * t), mean);
        }
        NO_UNROLL for (int first = 0; first < qkv.rows; first += LAST_STRIPS) {
            if (first) load_keys(qkv, whole, first, keys, values);
            UNROLL for (int n = 0; n < LAST_STRIPS; n++) {
                if (first + n >= qkv.rows) break;
                Owned own = owned(head, 32 * (first + n) + lane, d, ABSENT);
                OwnKeys k = {by_position(keys[n]), by_position(values[n]), (Block)0, passed};
                Block start = own.positions.xyxy < length ? (Block)0 : (Block)UNSEEN;
                uint2 features = by_feature(k.key);
                UNROLL for (int i = 0; i < strips; i++) {
                    uint4 dscores = pull_of_queries(&k, q[i], start, log_scale, share);
                    sums[i] = blend((uint4)(by_feature(dscores.even), by_feature(dscores.odd)), features, sums[i]);
                }
                store_keys(dqkv, own, k, length, scale);
                if (placed[0].scattered) store_owned(dqkv, 0, own, 0);
            }
        }
        meet_in_warp();
        UNROLL for (int i = 0; i < strips; i++) store_owned(dqkv, 0, placed[i], scale * sums[i]);
    }
}
