// Probabilistic attention's choice of queries, and what the others get.

// Of `samples` keys for each head, drawn with replacement.
INLINE int sampled_key(uint stream, int head, int samples, int sample, int keys) {
    return (ulong)draw(stream, head * samples + sample) * keys >> 32;
}

// Each query's largest score minus its mean score, over `samples` keys drawn for each head.
// A CPU first copies a head's keys to `drawn` [1, samples × d], where its vectors of queries all find them.
OPERATION importance(Team *team, In q, In k, Out y, const int d, int samples, uint stream, Out drawn) {
    stream = open_stream(random_bits(team->key, stream));
    int group = q.rows / k.rows;
    FOR_EACH(team, head, y.rows, at, y.length, LANES) {
        vec query[MAX_HEAD_SIZE], largest = -INFINITY, total = 0;
        int first_row = head / group * d;
        if (!GPU && at == 0)
            NO_UNROLL for (int sample = 0; sample < samples; sample++) {
                int key = sampled_key(stream, head, samples, sample, k.length);
                UNROLL for (int c = 0; c < d; c++) (&AT(drawn, 0, sample * d))[c] = AT(k, first_row + c, key);
            }
        UNROLL for (int c = 0; c < d; c++) query[c] = VEC_AT(q, head * d + c, at);
        UNROLL_FOURS for (int sample = 0; sample < samples; sample++) {
            int key = sampled_key(stream, head, samples, sample, k.length);
            vec score = 0;
            UNROLL for (int c = 0; c < d; c++)
                score += query[c] * (GPU ? AT(k, first_row + c, key) : (&AT(drawn, 0, sample * d))[c]);
            largest = AT_LEAST(score, largest);
            total += score;
        }
        // A NaN has no rank. As infinity, its query is chosen and carries it to the result.
        vec importance = largest - total / (float)samples;
        VEC_AT(y, head, at) = importance == importance ? importance : (vec)INFINITY;
    }
}

// How many of the scores from `first` to `end` come before each one from `at` on.
#if GPU
INLINE void rank_scores(int *ranks, In scores, int row, int at, int first, int end) {
    float own = AT(scores, row, at);
    *ranks = 0;
    FOR_POSITIONS(other, first, end, true, {
        float rival = item(scores, row, other);
        *ranks += rival > own || (rival == own && other.at < at);
    })
}
#else
INLINE void rank_scores(int *ranks, In scores, int row, int at, int first, int end) {
    global const float *rivals = &AT(scores, row, 0);
    wide own = WIDE_AT(scores, row, at);
    wide_int ahead = 0;  // negated: a comparison that holds gives -1
    int far = min(at + WIDE, end);  // outside the vector, ties go one way for all lanes
    NO_UNROLL for (int other = first; other < at; other += WIDE)
        UNROLL for (int i = 0; i < WIDE; i++) ahead += (rivals + other)[i] >= own;
    UNROLL for (int i = 0; i < WIDE; i++) {
        float rival = at + i < end ? rivals[at + i] : -INFINITY;
        ahead += (rival > own) + (rival == own & WIDE_LANES > i);  // Oclgrind gets a choice of two comparisons wrong
    }
    NO_UNROLL for (; far + 4 <= end; far += 4)
        UNROLL for (int i = 0; i < 4; i++) ahead += (rivals + far)[i] > own;
    NO_UNROLL for (; far < end; far++) ahead += rivals[far] > own;
    vec_to(-ahead, ranks);
}
#endif

// One round of a tournament: each block of scores sends on its `count` best, in order, ties to the lower position.
// `positions` are those of an earlier round's winners. The last round has one block, and needs no `best_scores`.
OPERATION top_k(Team *team, In scores, In positions, Out best_scores, Out best_positions, int count, int block) {
    FOR_EACH(team, row, scores.rows, at, scores.length, LANES) {
        int first = at / block * block, end = min(first + block, scores.length), ranks[LANES], winners[LANES], won = 0;
        rank_scores(ranks, scores, row, at, first, end);
        UNROLL for (int lane = 0; lane < LANES; lane++)  // no branch: a CPU could not foresee it
            winners[won] = lane, won += ranks[lane] < count & at + lane < end;
        NO_UNROLL for (int i = 0; i < won; i++) {
            int from = at + winners[i], to = at / block * count + ranks[winners[i]];
            AT(best_positions, row, to) = positions.rows ? AT(positions, row, from) : from;
            if (best_scores.rows) AT(best_scores, row, to) = AT(scores, row, from);
        }
    }
}

// Gives every query the mean of the values. `attend` then overwrites the selected ones.
OPERATION mean_values(Team *team, In v, Out y, int d) {
    int group = y.rows / v.rows;
    FOR_EACH(team, head, y.rows / d, c, d, 1) {
        float mean = row_sum(v, ABSENT, head / group * d + c) / v.length;
        for (int at = 0; at < y.length; at += WIDE) WIDE_AT(y, head * d + c, at) = mean;
    }
}

// A CPU has the selected queries' dy `lined` up already.
OPERATION mean_values_backward(Team *team, In dy, In selected, Sum dv, int d, In lined) {
    int group = dy.rows / dv.rows;
    FOR_EACH(team, kv_head, dv.rows / d, c, d, 1) {
        // Two sums: Intel's compiler (2026.22) miscompiles a loop that sums with -=.
        float all = 0, chosen = GPU ? 0 : row_sum(lined, ABSENT, kv_head * d + c);
        for (int head = kv_head * group; head < (kv_head + 1) * group; head++) {
            int row = head * d + c;
            all += row_sum(dy, ABSENT, row);
            if (GPU)
                UNROLL_LOADS for (int i = 0; i < selected.length; i++)
                    chosen += AT(dy, row, (int)AT(selected, head, i));
        }
        for (int at = 0; at < dv.length; at += WIDE) deposit(dv, kv_head * d + c, at, (all - chosen) / dv.length);
    }
}
