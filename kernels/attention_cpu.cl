// Attention on a CPU. `line_up` first puts the queries that attend to one key/value head side by side, so the two
// passes see only plain heads, and few queries of many heads still fill a vector.
//
// The forward pass has a query in each lane, and saves their log-sum-exp (`lse` [heads, queries], base 2). The backward
// pass has a key in each lane, and rebuilds each probability once. Both keep one small block of scores, on the stack.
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

// `visible` has one row, or one for each head.
OPERATION attend_lined_up(Team *team, In q, In k, In v, In key_bias, In visible, const int d, float scale, Out y,
                          Out lse) {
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
    }
}

// A block of one head's queries, where each number is at a fixed distance. Those past `count` add nothing to any sum.
typedef struct {
    float q[MAX_HEAD_SIZE][QUERIES], dy[MAX_HEAD_SIZE][QUERIES];
    float level[QUERIES], minus_mean[QUERIES], seen[QUERIES];  // the log-sum-exp, -dy·y, and `visible`
    int count;
} QueryBlock;

INLINE void load_queries(QueryBlock *block, In q, In y, In lse, In dy, In visible, int head, int first, const int d) {
    block->count = min(QUERIES, q.length - first);
    NO_UNROLL for (int i = 0, at = first; i < block->count; i += WIDE, at += WIDE) {
        wide mean = 0;
        UNROLL for (int c = 0; c < d; c++) {
            wide gradient = WIDE_AT(dy, head * d + c, at);
            mean += gradient * WIDE_AT(y, head * d + c, at);
            vec_to(within(WIDE_AT(q, head * d + c, at), at, q.length), block->q[c] + i);
            vec_to(within(gradient, at, q.length), block->dy[c] + i);
        }
        vec_to(within(-mean, at, q.length), block->minus_mean + i);
        vec_to(WIDE_LANES + at < q.length ? WIDE_AT(lse, head, at) : (wide)-UNSEEN, block->level + i);
        if (visible.rows) vec_to(WIDE_AT(visible, min(head, visible.rows - 1), at), block->seen + i);
    }
}

// Each query's probabilities on the vector of keys at `at`, and the gradients of those scores.
INLINE void rebuild(wide *weights, wide *dscores, const QueryBlock *block, In k, In v, In key_bias, bool masked,
                    int head, int at, float log_scale, const int d) {
    wide key[MAX_HEAD_SIZE], value[MAX_HEAD_SIZE];
    wide bias = key_bias.rows ? log_scale * WIDE_AT(key_bias, head, at) : 0;
    bias = WIDE_LANES + at < k.length ? bias : (wide)UNSEEN;
    UNROLL for (int c = 0; c < d; c++) {
        key[c] = within(log_scale * WIDE_AT(k, head * d + c, at), at, k.length);
        value[c] = within(WIDE_AT(v, head * d + c, at), at, k.length);
    }
    NO_UNROLL for (int i = 0; i < block->count; i += ABREAST) {
        wide scores[ABREAST], slopes[ABREAST];
        UNROLL for (int j = 0; j < ABREAST; j++) scores[j] = bias - block->level[i + j];
        UNROLL for (int c = 0; c < d; c++)
            UNROLL for (int j = 0; j < ABREAST; j++) scores[j] += key[c] * block->q[c][i + j];
        powers_of_2(scores, ABREAST);
        UNROLL for (int j = 0; j < ABREAST; j++) slopes[j] = block->minus_mean[i + j];
        UNROLL for (int c = 0; c < d; c++)
            UNROLL for (int j = 0; j < ABREAST; j++) slopes[j] += value[c] * block->dy[c][i + j];
        UNROLL for (int j = 0; j < ABREAST; j++) weights[i + j] = scores[j], dscores[i + j] = scores[j] * slopes[j];
    }
    if (masked)
        NO_UNROLL for (int i = 0; i < block->count; i++) {
            wide_int seen = VEC_LANES + (float)at < block->seen[i];
            weights[i] = seen ? weights[i] : (wide)0, dscores[i] = seen ? dscores[i] : (wide)0;
        }
}

// y[row + c][at] gets scale × Σ rows[c][i] × factors[i], over `count` queries and those that pad them.
INLINE void sum_over_queries(Sum y, int row, int at, const float rows[][QUERIES], const wide *factors, int count,
                             float scale, const int d) {
    const int ways = d <= 2 ? 4 : d <= 4 ? 2 : 1;  // sums of each row, so that enough are under way
    UNROLL for (int first = 0; first < d; first += 8) {
        wide sums[8] = {0};
        NO_UNROLL for (int i = 0; i < count; i += ABREAST)
            UNROLL for (int j = 0; j < ABREAST; j++)
                UNROLL for (int c = 0; c < 8 && first + c < d; c++)
                    sums[c * ways + j % ways] += rows[first + c][i + j] * factors[i + j];
        UNROLL for (int c = 0; c < 8 && first + c < d; c++) {
            UNROLL for (int way = 1; way < ways; way++) sums[c * ways] += sums[c * ways + way];
            deposit(y, row + first + c, at, scale * sums[c * ways]);
        }
    }
}

// For WIDE queries: Σ dscores × k[row], over the keys from `first` to `end`.
INLINE wide sum_over_keys(const wide *dscores, In k, int row, int first, int end) {
    wide sums[WIDE] = {0};
    NO_UNROLL for (int at = first; at < end; at += WIDE, dscores += QUERIES) {
        wide key = within(WIDE_AT(k, row, at), at, end);
        UNROLL for (int i = 0; i < WIDE; i++) sums[i] += dscores[i] * key;
    }
    return lane_sums(sums);
}

// dk and dv may be one tensor: a shared context's gradient.
OPERATION attend_lined_up_backward(Team *team, In q, In k, In v, In key_bias, In visible, const int d, float scale,
                                   In y, In lse, In dy, Out dq, Sum dk, Sum dv, Sum dbias) {
    QueryBlock block;
    wide weights[QUERIES], dscores[KEYS / WIDE][QUERIES];
    for (int first_query = 0; first_query < q.length; first_query += QUERIES) {
        for (int head = 0; head < q.rows / d; head++) {
            load_queries(&block, q, y, lse, dy, visible, head, first_query, d);
            for (int first = 0; first < k.length; first += KEYS) {
                int end = min(first + KEYS, k.length);
                NO_UNROLL for (int at = first, n = 0; at < end; at += WIDE, n++) {
                    rebuild(weights, dscores[n], &block, k, v, key_bias, visible.rows, head, at, scale * M_LOG2E_F, d);
                    sum_over_queries(dk, head * d, at, block.q, dscores[n], block.count, scale, d);
                    sum_over_queries(dv, head * d, at, block.dy, weights, block.count, 1, d);
                    if (!dbias.rows) continue;
                    wide sum = 0;
                    NO_UNROLL for (int i = 0; i < block.count; i++) sum += dscores[n][i];
                    deposit(dbias, head, at, scale * sum);
                }
                dq.adds = first > 0;
                NO_UNROLL for (int i = 0; i < block.count; i += WIDE)
                    NO_UNROLL for (int row = head * d; row < (head + 1) * d; row++)
                        deposit(dq, row, first_query + i, scale * sum_over_keys(dscores[0] + i, k, row, first, end));
            }
        }
        dk.adds = dv.adds = dbias.adds = true;
    }
}
