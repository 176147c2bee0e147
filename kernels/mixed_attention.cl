// Plain and probabilistic attention in bf16, from stash to stash, in the same three passes as attention.cl.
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
    if (own.head.own.x) to[0] = words.x;
    if (own.head.own.y) to[1] = words.y;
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

INLINE uint transposed(uint tile) {
    __asm__ volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(tile));
    return tile;
}

INLINE uint4 as_weights(Block even, Block odd) {
    return (uint4)(narrowed(even.xz), narrowed(even.yw), narrowed(odd.xz), narrowed(odd.yw));
}

// sum + the others' features, weighted.
INLINE Block blend(uint4 weights, uint2 others, Block sum) {
    return outer_add(weights, (uint2)(transposed(others.x), transposed(others.y)), sum.xzyw).xzyw;
}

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
        so_far->sum = blend(weights, values[i], so_far->sum);
        so_far->total = outer_add(weights, ONES, so_far->total.xzyw).xzyw;
    }
}

OPERATION attend_mixed(Team *team, In qkv, In selected, int length, int d, float scale, Out y, Out lse,
                       int skipped) {
    scale *= M_LOG2E_F;
    FOR_EACH(team, head, lse.rows, worker, 2 * lse.length, 1) {
        Owned own = owned(head, worker, d, selected);
        uint2 query = load_owned(qkv, 0, in_qkv(own, skipped, length));
        Softmax all = {(Block)0, (Block)0, (float2)UNSEEN};
        _Pragma("nounroll") for (int first = 0; first < last_few(qkv); first += STRIPS_AT_ONCE)
            attend_to(&all, qkv, own, query, first, STRIPS_AT_ONCE, false, length, scale);
        attend_to(&all, qkv, own, query, last_few(qkv), qkv.rows - last_few(qkv), true, length, scale);
        store_owned(y, 0, own, all.sum * reciprocal(all.total.lo.xyxy));
        if (own.strip.t == 0) *pair_at(lse, own.strip, head, 0) = scale * all.largest + logarithm2(all.total).lo;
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
        sum = blend(as_weights(even, odd), keys[i], sum);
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

// dy starts at block `dy_first` of its stash. With `selected` queries, dv already holds the mean of dy over all
// positions, from which theirs is taken out again.
OPERATION attend_mixed_keys(Team *team, In qkv, int length, int d, float scale, In q, In dy, int dy_first, In lse,
                            In delta, Out dqkv, const int selected) {
    int blocks = qkv.length / 192;
    float log_scale = scale * M_LOG2E_F, share = selected ? reciprocal((float)length) : 0;
    FOR_EACH(team, head, lse.rows, worker, 32 * qkv.rows, 1) {
        Owned own = owned(head, worker, d, ABSENT);
        uint2 key = load_owned(qkv, blocks, own), value = load_owned(qkv, 2 * blocks, own);
        Block key_sum = 0, value_sum = selected ? widened(*stashed(dqkv, own.strip, 2 * blocks + own.head.block)) : 0;
        UNROLL_FOURS for (int number = 0; number < q.rows; number++) {
            uint2 queries = load_others(q, 0, own, 0, number), gradients = load_others(dy, dy_first, own, 0, number);
            int at = 4 * own.strip.t;
            float4 level = (&WIDE_AT(lse, head, at))[4 * number], mean = (&WIDE_AT(delta, head, at))[4 * number];
            Block even = power2(log_scale * score(key, queries.x, 0) - level.xxzz);
            Block odd = power2(log_scale * score(key, queries.y, 0) - level.yyww);
            value_sum = blend(as_weights(even - share, odd - share), gradients, value_sum);
            even *= score(value, gradients.x, 0) - mean.xxzz, odd *= score(value, gradients.y, 0) - mean.yyww;
            key_sum = blend(as_weights(even, odd), queries, key_sum);
        }
        store_owned(dqkv, blocks, own, within_strip(scale * key_sum, own.strip, length));
        store_owned(dqkv, 2 * blocks, own, within_strip(value_sum, own.strip, length));
    }
}
