// Attention on a GPU: plain, probabilistic (`selected`), relative (`key_bias`) and over a history (`visible`, k = v).
//
// No matrix of scores is stored. The forward pass saves each query's log-sum-exp (`lse` [heads, queries], base 2),
// and the backward pass rebuilds the probabilities from it, twice: once with a worker for each query, and once with
// a worker for each key. So every gradient is gathered by its one owner, without atomics.
//
// Few queries cannot keep a GPU busy, so the keys may be cut into parts of `span`. Each part then fills its own block
// of rows in the outputs, for `merge_parts` to join.
//
// The head size d is compiled in, to keep a head in registers. Defines: MAX_HEAD_SIZE.

#define UNSEEN -1e30f  // the score of a masked key

typedef struct {
    Tensor q, k, v, selected, key_bias, visible;
    int heads;
} Attention;

INLINE int query_count(Attention a) { return a.selected.rows ? a.selected.length : a.q.length; }

// q·k + bias, for a query that has `seen` so many keys.
INLINE vec score_of(Attention a, const vec *query, vec seen, int kv_head, Position key, const int d) {
    vec score = a.key_bias.rows ? item(a.key_bias, kv_head, key) : -0.0f;
    UNROLL for (int c = 0; c < d; c++) score += query[c] * item(a.k, kv_head * d + c, key);
    if (a.visible.rows) score = (float)key.at < seen ? score : (vec)UNSEEN;
    return score;
}

OPERATION attend(Team *team, In q, In k, In v, In selected, In key_bias, In visible, int heads, const int d,
                 float scale, Out y, Out lse, int span) {
    Attention a = {q, k, v, selected, key_bias, visible, heads};
    int kv_heads = a.k.rows / d, group = a.heads / kv_heads, parts = y.rows / a.q.rows;
    float log_scale = scale * M_LOG2E_F;
    FOR_EACH(team, unit, parts * kv_heads, first, group * query_count(a), LANES) {
        int part = unit / kv_heads, kv_head = unit % kv_heads, end = min((part + 1) * span, a.k.length);
        Query own = find_query(a.selected, a.q.stride, d, query_count(a), group, kv_head, first);
        vec query[MAX_HEAD_SIZE], sum[MAX_HEAD_SIZE], largest = UNSEEN / 2, total = 0;
        vec seen = a.visible.rows ? FETCH(own, position, a.visible, 0) : 0;
        UNROLL for (int c = 0; c < d; c++) query[c] = FETCH(own, block, a.q, c), sum[c] = 0;
        FOR_POSITIONS(key, part * span, end, true, {
            vec score = score_of(a, query, seen, kv_head, key, d);
            largest = AT_LEAST(score, largest);
        })
        FOR_POSITIONS(key, part * span, end, d <= 8, {
            vec score = score_of(a, query, seen, kv_head, key, d);
            vec weight = power2(log_scale * (score - largest));
            total += weight;
            UNROLL for (int c = 0; c < d; c++) sum[c] += weight * item(a.v, kv_head * d + c, key);
        })
        total = AT_LEAST(total, (vec)1);  // it is less only where the whole part is masked
        vec share = 1 / total;
        UNROLL for (int c = 0; c < d; c++) PUT(own, block, y, part * a.q.rows + c, sum[c] * share);
        if (lse.rows) PUT(own, row, lse, part * a.heads, log_scale * largest + logarithm2(total));
    }
}

// With `part_lse` it joins softmaxes, and saves their log-sum-exp. Without, it adds the parts up.
OPERATION merge_parts(Team *team, In parts, In part_lse, In selected, int heads, Out y, Out lse) {
    int d = y.rows / heads, part_count = parts.rows / y.rows, count = selected.rows ? selected.length : y.length;
    FOR_EACH(team, row, y.rows, first, count, LANES) {
        Query own = find_query(selected, y.stride, d, count, 1, row / d, first);
        vec largest = UNSEEN, total = 0, sum = 0;
        if (part_lse.rows)
            UNROLL_LOADS for (int part = 0; part < part_count; part++) {
                vec level = FETCH(own, row, part_lse, part * heads);
                largest = AT_LEAST(level, largest);
            }
        UNROLL_LOADS for (int part = 0; part < part_count; part++) {
            vec weight = part_lse.rows ? power2(FETCH(own, row, part_lse, part * heads) - largest) : 1;
            total += weight;
            sum += weight * FETCH(own, block, parts, part * y.rows + row % d);
        }
        PUT(own, block, y, row % d, part_lse.rows ? sum / total : sum);
        if (lse.rows && row % d == 0) PUT(own, row, lse, 0, largest + logarithm2(total));
    }
}

// Also leaves `delta` [heads, queries] = dy·y for the keys' pass.
OPERATION attend_backward_queries(Team *team, In q, In k, In v, In selected, In key_bias, In visible, int heads,
                                  const int d, float scale, In y, In lse, In dy, Out dq, Out delta, int span) {
    Attention a = {q, k, v, selected, key_bias, visible, heads};
    int kv_heads = a.k.rows / d, group = a.heads / kv_heads, parts = dq.rows / a.q.rows;
    float log_scale = scale * M_LOG2E_F;
    FOR_EACH(team, unit, parts * kv_heads, first, group * query_count(a), LANES) {
        int part = unit / kv_heads, kv_head = unit % kv_heads, end = min((part + 1) * span, a.k.length);
        Query own = find_query(a.selected, a.q.stride, d, query_count(a), group, kv_head, first);
        vec query[MAX_HEAD_SIZE], gradient[MAX_HEAD_SIZE], sum[MAX_HEAD_SIZE];
        vec seen = a.visible.rows ? FETCH(own, position, a.visible, 0) : 0;
        vec level = FETCH(own, row, lse, 0), mean = 0;
        UNROLL for (int c = 0; c < d; c++) {
            query[c] = FETCH(own, block, a.q, c), gradient[c] = FETCH(own, block, dy, c), sum[c] = 0;
            mean += gradient[c] * FETCH(own, block, y, c);
        }
        FOR_POSITIONS(key, part * span, end, d <= 8, {
            vec score = score_of(a, query, seen, kv_head, key, d);
            vec dscore = -mean;
            UNROLL for (int c = 0; c < d; c++) dscore += gradient[c] * item(a.v, kv_head * d + c, key);
            dscore *= power2(log_scale * score - level);
            UNROLL for (int c = 0; c < d; c++) sum[c] += dscore * item(a.k, kv_head * d + c, key);
        })
        UNROLL for (int c = 0; c < d; c++) PUT(own, block, dq, part * a.q.rows + c, scale * sum[c]);
        if (part == 0) PUT(own, row, delta, 0, mean);
    }
}

// dk and dv may be one tensor: a shared context's gradient.
OPERATION attend_backward_keys(Team *team, In q, In k, In v, In selected, In key_bias, In visible, int heads,
                               const int d, float scale, In lse, In delta, In dy, Sum dk, Sum dv, Sum dbias) {
    Attention a = {q, k, v, selected, key_bias, visible, heads};
    int kv_heads = a.k.rows / d, group = a.heads / kv_heads;
    float log_scale = scale * M_LOG2E_F;
    FOR_EACH(team, kv_head, kv_heads, at, a.k.length, LANES) {
        vec key[MAX_HEAD_SIZE], value[MAX_HEAD_SIZE], key_sum[MAX_HEAD_SIZE], value_sum[MAX_HEAD_SIZE], bias_sum = 0;
        vec bias = a.key_bias.rows ? VEC_AT(a.key_bias, kv_head, at) : -0.0f, place = VEC_LANES + (float)at;
        UNROLL for (int c = 0; c < d; c++) {
            key[c] = VEC_AT(a.k, kv_head * d + c, at), value[c] = VEC_AT(a.v, kv_head * d + c, at);
            key_sum[c] = value_sum[c] = 0;
        }
        for (int head = kv_head * group; head < (kv_head + 1) * group; head++)
            FOR_POSITIONS(i, 0, query_count(a), d <= 4 && !a.selected.rows, {
                Position query = i;
                if (i.lane == ALONE && a.selected.rows) query.at = AT(a.selected, head, i.at);
                vec score = bias;
                vec dscore = -item(delta, head, query);
                UNROLL for (int c = 0; c < d; c++) {
                    score += item(a.q, head * d + c, query) * key[c];
                    dscore += item(dy, head * d + c, query) * value[c];
                }
                if (a.visible.rows) score = place < item(a.visible, 0, query) ? score : (vec)UNSEEN;
                vec weight = power2(log_scale * score - item(lse, head, query));
                dscore *= weight;
                bias_sum += dscore;
                UNROLL for (int c = 0; c < d; c++) {
                    key_sum[c] += dscore * item(a.q, head * d + c, query);
                    value_sum[c] += weight * item(dy, head * d + c, query);
                }
            })
        UNROLL for (int c = 0; c < d; c++) deposit_vec(dk, kv_head * d + c, at, scale * key_sum[c]);
        UNROLL for (int c = 0; c < d; c++) deposit_vec(dv, kv_head * d + c, at, value_sum[c]);
        if (dbias.rows) deposit_vec(dbias, kv_head, at, scale * bias_sum);
    }
}
