// Attention on a CPU. `line_up` first puts the queries that attend to one key/value head side by side, so the two
// passes see only plain heads, and few queries of many heads still fill a vector.
//
// The forward pass has a query in each lane, and the backward pass a key. Both work on one small block of scores, on
// the stack. Where the keys fit one block, the probabilities are `kept` [heads × queries, keys in pairs of vectors].
// Otherwise the backward pass rebuilds them from each query's log-sum-exp (`lse` [heads, queries], base 2).
//
// The head size d is compiled in. Defines: MAX_HEAD_SIZE.

#define UNSEEN -1e30f  // the score of a masked key
#define KEYS 128       // in a block
#define QUERIES 32     // in a block of the backward pass
#define ABREAST 4      // scores that are worked on together, since each is a long chain of dependent steps

// Copies between x [heads × d, positions] and lined [kv_heads × d, group × count]. An x of one row serves all heads.
INLINE void move_queries(Tensor x, Tensor lined, In selected, int heads, const int d, const bool back) {
    int group = heads * d / lined.rows, count = lined.length / group;
    for (int head = 0; head < heads; head++) {
        global float *spread = &AT(x, min(head * d, x.rows - d), 0);
        global float *packed = &AT(lined, head / group * d, head % group * count);
        NO_UNROLL for (int i = 0; i < count; i++) {
            global float *one = spread + (selected.rows ? (int)AT(selected, head, i) : i), *other = packed + i;
            UNROLL for (int c = 0; c < d; c++, one += x.stride, other += lined.stride)
                *(back ? one : other) = *(back ? other : one);
        }
    }
}

OPERATION line_up(Team *team, In x, In selected, int heads, const int d, Out lined) {
    move_queries(x, lined, selected, heads, d, false);
}

// Leaves the positions that are not selected as they are.
OPERATION put_back(Team *team, In lined, In selected, int heads, const int d, Out y) {
    move_queries(y, lined, selected, heads, d, true);
}

// Of a vector of queries with `count` keys from `first` on, and with the padding up to a multiple of ABREAST.
INLINE void score_block(wide *scores, const wide *query, In k, int head, int first, int count, const int d) {
    NO_UNROLL for (int key = 0; key < count; key += ABREAST) {
        wide sums[ABREAST];
        global const float *row = &AT(k, head * d, first + key);
        UNROLL for (int c = 0; c < d; c++, row += k.stride)
            UNROLL for (int j = 0; j < ABREAST; j++) sums[j] = c ? sums[j] + query[c] * row[j] : query[c] * row[j];
        UNROLL for (int j = 0; j < ABREAST; j++) scores[key + j] = sums[j];
    }
}

INLINE wide largest_of(const wide *scores, int count, wide so_far) {
    NO_UNROLL for (int key = 0; key < count; key += ABREAST) {
        wide left = AT_LEAST(scores[key], scores[key + 1]), right = AT_LEAST(scores[key + 2], scores[key + 3]);
        wide largest = AT_LEAST(left, right);
        so_far = AT_LEAST(largest, so_far);
    }
    return so_far;
}

// Turns the scores into weights, and gives their sum.
INLINE wide weigh(wide *scores, int count, wide largest) {
    wide total = 0;
    NO_UNROLL for (int key = 0; key < count; key += ABREAST) {
        wide weights[ABREAST];
        UNROLL for (int j = 0; j < ABREAST; j++) weights[j] = scores[key + j] - largest;
        powers_of_2(weights, ABREAST);
        UNROLL for (int j = 0; j < ABREAST; j++) scores[key + j] = weights[j];
        total += (weights[0] + weights[1]) + (weights[2] + weights[3]);
    }
    return total;
}

INLINE void add_values(wide *sum, const wide *weights, In v, int head, int first, int count, const int d) {
    int key = 0;
    NO_UNROLL for (; key + ABREAST <= count; key += ABREAST) {
        global const float *row = &AT(v, head * d, first + key);
        UNROLL for (int c = 0; c < d; c++, row += v.stride) {
            wide part = d < 4 ? -0.0f : sum[c];  // few sums would each wait for their last step
            UNROLL for (int j = 0; j < ABREAST; j++) part += weights[key + j] * row[j];
            sum[c] = d < 4 ? sum[c] + part : part;
        }
    }
    NO_UNROLL for (; key < count; key++)
        UNROLL for (int c = 0; c < d; c++) sum[c] += weights[key] * AT(v, head * d + c, first + key);
}

// Gives each of `count` queries a row of `kept`, from `row` on, with its probabilities and zeros past the last key.
INLINE void keep(Out kept, int row, int count, wide *weights, wide share, int keys) {
    NO_UNROLL for (int key = keys; key < kept.length; key++) weights[key] = 0;
    NO_UNROLL for (int key = 0; key < kept.length; key += WIDE) {
        wide block[WIDE];
        UNROLL for (int i = 0; i < WIDE; i++) block[i] = weights[key + i] * share;
        flip(block);
        UNROLL for (int i = 0; i < WIDE; i++)
            if (i < count) WIDE_AT(kept, row + i, key) = block[i];
    }
}

// `visible` has one row, or one for each head.
OPERATION attend_lined_up(Team *team, In q, In k, In v, In key_bias, In visible, const int d, float scale, Out y,
                          Out lse, Out kept) {
    float log_scale = scale * M_LOG2E_F;
    FOR_EACH(team, head, q.rows / d, at, q.length, WIDE) {
        wide query[MAX_HEAD_SIZE], sum[MAX_HEAD_SIZE], scores[KEYS], largest = UNSEEN / 2, total = 0;
        UNROLL for (int c = 0; c < d; c++) query[c] = log_scale * WIDE_AT(q, head * d + c, at), sum[c] = 0;
        for (int first = 0; first < k.length; first += KEYS) {
            int count = min(KEYS, k.length - first);
            score_block(scores, query, k, head, first, count, d);
            if (key_bias.rows)
                NO_UNROLL for (int key = 0; key < count; key++)
                    scores[key] += log_scale * AT(key_bias, head, first + key);
            if (visible.rows) {
                wide seen = WIDE_AT(visible, min(head, visible.rows - 1), at) - (float)first;
                NO_UNROLL for (int key = 0; key < count; key++, seen -= 1)
                    scores[key] = seen > 0 ? scores[key] : (wide)UNSEEN;
            }
            UNROLL for (int j = 0; j < ABREAST - 1; j++)
                if (j < (-count & ABREAST - 1)) scores[count + j] = UNSEEN;
            wide before = largest;
            largest = largest_of(scores, count, before);
            if (first) {
                wide fade = power2(before - largest);
                total *= fade;
                UNROLL for (int c = 0; c < d; c++) sum[c] *= fade;
            }
            total += weigh(scores, count, largest);
            add_values(sum, scores, v, head, first, count, d);
        }
        wide share = 1 / total;
        UNROLL for (int c = 0; c < d; c++) WIDE_AT(y, head * d + c, at) = sum[c] * share;
        if (lse.rows) WIDE_AT(lse, head, at) = largest + logarithm2(total);
        if (kept.rows) keep(kept, head * q.length + at, q.length - at, scores, share, k.length);
    }
}

// The backward pass takes its vectors of keys in pairs: with a load for each multiply-add, loads would set the pace.
typedef wide Pair[2];
#define FOR_BOTH(side) UNROLL for (int side = 0; side < 2; side++)

typedef float Row[QUERIES];

// A block of one head's queries, where each number is at a fixed distance.
typedef struct {
    Row q[MAX_HEAD_SIZE], dy[MAX_HEAD_SIZE];
    Row level, minus_mean, seen;  // the log-sum-exp, -dy·y, and `visible`
    int count;
} QueryBlock;

// A pair of vectors of one head's keys. Past the last key stand zeros, and a bias that hides them.
typedef struct {
    Pair k[MAX_HEAD_SIZE], v[MAX_HEAD_SIZE], bias;  // k and the bias give scores in base 2
} KeyBlock;

INLINE void load_queries(QueryBlock *block, In q, In y, In lse, In dy, In visible, int head, int first, const int d) {
    block->count = min(QUERIES, q.length - first);
    NO_UNROLL for (int i = 0, at = first; i < block->count; i += WIDE, at += WIDE) {
        wide mean = 0;
        UNROLL for (int c = 0; c < d; c++) {
            wide gradient = WIDE_AT(dy, head * d + c, at);
            mean += gradient * WIDE_AT(y, head * d + c, at);
            vec_to(WIDE_AT(q, head * d + c, at), block->q[c] + i);
            vec_to(gradient, block->dy[c] + i);
        }
        vec_to(-mean, block->minus_mean + i);
        if (lse.rows) vec_to(WIDE_AT(lse, head, at), block->level + i);
        if (visible.rows) vec_to(WIDE_AT(visible, min(head, visible.rows - 1), at), block->seen + i);
    }
}

// The second vector may lie past the row, in the next one or in the slot's margin.
INLINE void load_keys(KeyBlock *block, In k, In v, In key_bias, int head, int first, float log_scale, const int d) {
    FOR_BOTH(side) {
        int at = first + side * WIDE;
        UNROLL for (int c = 0; c < d; c++) {
            block->k[c][side] = within(log_scale * WIDE_AT(k, head * d + c, at), at, k.length);
            block->v[c][side] = within(WIDE_AT(v, head * d + c, at), at, k.length);
        }
        wide bias = key_bias.rows ? log_scale * WIDE_AT(key_bias, head, at) : 0;
        block->bias[side] = WIDE_LANES + at < k.length ? bias : (wide)UNSEEN;
    }
}

// sums[j] += Σ rows[c][i + j] × columns[c]
INLINE void add_products(Pair *sums, const Row *rows, long i, const Pair *columns, const int count, const int d) {
    UNROLL for (int c = 0; c < d; c++)
        UNROLL for (int j = 0; j < count; j++) FOR_BOTH(side) sums[j][side] += rows[c][i + j] * columns[c][side];
}

// The probabilities of `count` queries from i on.
INLINE void rebuild_some(Pair *weights, const KeyBlock *keys, const QueryBlock *queries, long i, const int count,
                         const int d) {
    Pair scores[ABREAST];
    UNROLL for (int j = 0; j < count; j++) FOR_BOTH(side) scores[j][side] = keys->bias[side] - queries->level[i + j];
    add_products(scores, queries->q, i, keys->k, count, d);
    UNROLL for (int j = 0; j < count; j += 2) powers_of_2((wide *)(scores + j), count == 1 ? 2 : 4);
    UNROLL for (int j = 0; j < count; j++) FOR_BOTH(side) weights[i + j][side] = scores[j][side];
}

INLINE void rebuild(Pair *weights, const KeyBlock *keys, const QueryBlock *queries, const int d) {
    long i = 0;
    NO_UNROLL for (; i + ABREAST <= queries->count; i += ABREAST) rebuild_some(weights, keys, queries, i, ABREAST, d);
    NO_UNROLL for (; i < queries->count; i++) rebuild_some(weights, keys, queries, i, 1, d);
}

INLINE void recall(Pair *weights, In kept, int row, int at, int count) {
    NO_UNROLL for (long i = 0; i < count; i++)
        FOR_BOTH(side) weights[i][side] = WIDE_AT(kept, row + i, at + side * WIDE);
}

// The gradients of the scores of `count` queries from i on.
INLINE void differentiate(Pair *dscores, const Pair *weights, const KeyBlock *keys, const QueryBlock *queries, long i,
                          const int count, const int d) {
    Pair slopes[ABREAST];
    UNROLL for (int j = 0; j < count; j++) FOR_BOTH(side) slopes[j][side] = queries->minus_mean[i + j];
    add_products(slopes, queries->dy, i, keys->v, count, d);
    UNROLL for (int j = 0; j < count; j++) FOR_BOTH(side) dscores[i + j][side] = weights[i + j][side] * slopes[j][side];
}

// Clears each query's values on the keys that it does not see. Their first is at `at`.
INLINE void mask(Pair *values, const QueryBlock *queries, int at) {
    NO_UNROLL for (int i = 0; i < queries->count; i++)
        FOR_BOTH(side)
            values[i][side] = VEC_LANES + (float)(at + side * WIDE) < queries->seen[i] ? values[i][side] : (wide)0;
}

INLINE void deposit_pairs(Sum y, int row, int at, const Pair *pairs, float scale, const int rows) {
    UNROLL for (int c = 0; c < rows; c++) deposit(y, row + c, at, scale * pairs[c][0]);
    if (at + WIDE < y.length) UNROLL for (int c = 0; c < rows; c++) deposit(y, row + c, at + WIDE, scale * pairs[c][1]);
}

// y[row + c] from `at` on gets scale × Σ rows[c][i] × factors[i], over `count` queries.
INLINE void sum_over_queries(Sum y, int row, int at, const Row *rows, const Pair *factors, int count, float scale,
                             const int d) {
    const int tall = d % 4 ? 2 - d % 2 : 4, ways = 4 / tall;  // rows and sums of each, so that enough are under way
    NO_UNROLL for (int top = 0; top < d; top += tall, rows += tall) {
        Pair sums[4] = {0};
        long i = 0;
        NO_UNROLL for (; i + ABREAST <= count; i += ABREAST)
            UNROLL for (int j = 0; j < ABREAST; j++)
                UNROLL for (int c = 0; c < tall; c++)
                    FOR_BOTH(side) sums[j % ways * tall + c][side] += rows[c][i + j] * factors[i + j][side];
        NO_UNROLL for (; i < count; i++)
            UNROLL for (int c = 0; c < tall; c++) FOR_BOTH(side) sums[c][side] += rows[c][i] * factors[i][side];
        UNROLL for (int c = 0; c < tall; c++)
            UNROLL for (int way = 1; way < ways; way++) FOR_BOTH(side) sums[c][side] += sums[way * tall + c][side];
        deposit_pairs(y, row + top, at, sums, scale, tall);
    }
}

// dq[row + c] from `at` on gets Σ dscores × k[c] over so many blocks of keys, for `count` queries.
INLINE void sum_over_keys(Sum dq, int row, int at, int count, const Pair dscores[][QUERIES], const KeyBlock *keys,
                          int blocks, const int d) {
    const int tall = d % (WIDE / 4) ? 1 : WIDE / 4, across = WIDE / tall;  // rows and queries whose sums fill a vector
    NO_UNROLL for (long top = 0; top < d; top += tall)
        NO_UNROLL for (long i = 0; i < count; i += across) {
            wide sums[WIDE] = {0};
            int block = 0;
            NO_UNROLL do {
                FOR_BOTH(side)
                    UNROLL for (int n = 0; n < WIDE; n++)
                        sums[n] += dscores[block][i + n % across][side] * keys[block].k[top + n / across][side];
            } while (++block < blocks);
            wide totals = M_LN2_F * lane_sums(sums);
            if (tall == 1) deposit(dq, row + top, at + i, totals);
            else UNROLL for (int c = 0; c < tall; c++) {
                global float4 *to = (global float4 *)&AT(dq, row + top + c, at + i);
                float4 four = (float4)(totals[4 * c], totals[4 * c + 1], totals[4 * c + 2], totals[4 * c + 3]);
                *to = dq.adds ? *to + four : four;
            }
        }
}

// dk and dv may be one tensor: a shared context's gradient.
OPERATION attend_lined_up_backward(Team *team, In q, In k, In v, In key_bias, In visible, const int d, float scale,
                                   In y, In lse, In kept, In dy, Out dq, Sum dk, Sum dv, Sum dbias) {
    QueryBlock queries;
    KeyBlock keys[KEYS / WIDE / 2];
    Pair weights[QUERIES], dscores[KEYS / WIDE / 2][QUERIES];
    for (int first_query = 0; first_query < q.length; first_query += QUERIES) {
        for (int head = 0; head < q.rows / d; head++) {
            load_queries(&queries, q, y, lse, dy, visible, head, first_query, d);
            for (int first = 0; first < k.length; first += KEYS) {
                int end = min(first + KEYS, k.length), count = queries.count, n = 0;
                NO_UNROLL for (int at = first; at < end; at += 2 * WIDE, n++) {
                    load_keys(keys + n, k, v, key_bias, head, at, scale * M_LOG2E_F, d);
                    if (kept.rows) recall(weights, kept, head * q.length + first_query, at, count);
                    else rebuild(weights, keys + n, &queries, d);
                    long i = 0;
                    NO_UNROLL for (; i + ABREAST <= count; i += ABREAST)
                        differentiate(dscores[n], weights, keys + n, &queries, i, ABREAST, d);
                    NO_UNROLL for (; i < count; i++) differentiate(dscores[n], weights, keys + n, &queries, i, 1, d);
                    if (visible.rows) mask(weights, &queries, at), mask(dscores[n], &queries, at);
                    sum_over_queries(dk, head * d, at, queries.q, dscores[n], count, scale, d);
                    sum_over_queries(dv, head * d, at, queries.dy, weights, count, 1, d);
                    if (!dbias.rows) continue;
                    Pair sum = {0};
                    NO_UNROLL for (i = 0; i < count; i++) FOR_BOTH(side) sum[side] += dscores[n][i][side];
                    deposit_pairs(dbias, head, at, &sum, scale, 1);
                }
                dq.adds = first > 0;
                sum_over_keys(dq, head * d, first_query, count, dscores, keys, n, d);
            }
        }
        dk.adds = dv.adds = dbias.adds = true;
    }
}
