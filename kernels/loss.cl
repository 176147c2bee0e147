// The Huber loss of a point forecast plus the pinball loss of its quantiles, for each step. `Graph.forecast_loss`
// describes the tensors.

enum { LEVEL, OUTCOME, SHARE, LEAN };  // the rows of `levels`

INLINE wide gated(In gate, int step, wide x) { return gate.rows ? x * WIDE_AT(gate, 0, step) : x; }

INLINE wide spread(In head, int row, int step) {
    wide power = M_LOG2E_F * WIDE_AT(head, row, step);
    return power2(AT_MOST(power, (wide)126));
}

// misses [quantiles, steps]: each outcome less its quantile.
OPERATION forecast_misses(Team *team, In head, In target, In basis, In levels, In gate, Out misses) {
    FOR_EACH(team, quantile, misses.rows, step, misses.length, WIDE) {
        wide price = AT(levels, LEAN, quantile) * gated(gate, step, WIDE_AT(head, 0, step));
        UNROLL_LOADS for (int row = 1; row < head.rows; row++)
            price += spread(head, row, step) * WIDE_AT(basis, quantile * (head.rows - 1) + row - 1, step);
        WIDE_AT(misses, quantile, step) = WIDE_AT(target, (int)AT(levels, OUTCOME, quantile), step) - price;
    }
}

// `slopes` are the loss's derivatives by the head's rows. Row 0, the point's, also gives the loss.
OPERATION forecast_loss(Team *team, In head, In target, In basis, In levels, In gate, In misses, Out y, Out slopes,
                        float point_weight, float huber) {
    FOR_EACH(team, row, slopes.rows ? head.rows : 1, step, y.length, WIDE) {
        wide pinball = 0, slope = 0, weight = WIDE_AT(target, target.rows - 1, step);
        UNROLL_LOADS for (int quantile = 0; quantile < misses.rows; quantile++) {
            wide miss = WIDE_AT(misses, quantile, step);
            wide side = AT(levels, SHARE, quantile) * (AT(levels, LEVEL, quantile) - (miss < 0 ? (wide)1 : (wide)0));
            pinball += side * miss;
            wide stretch = WIDE_AT(basis, quantile * (head.rows - 1) + max(row - 1, 0), step);
            slope += side * (row ? stretch : (wide)AT(levels, LEAN, quantile));
        }
        if (row) {
            slope *= spread(head, row, step);
        } else {
            wide miss = WIDE_AT(target, 0, step) - gated(gate, step, WIDE_AT(head, 0, step));
            wide pull = clamp(miss, -huber, huber);
            WIDE_AT(y, 0, step) = weight * (point_weight * pull * (miss - pull / 2) + pinball);
            slope = gated(gate, step, slope + point_weight * pull);
        }
        if (slopes.rows) WIDE_AT(slopes, row, step) = -weight * slope;
    }
}

OPERATION forecast_loss_backward(Team *team, In dy, In slopes, Sum dhead) {
    FOR_EACH(team, row, slopes.rows, step, dy.length, WIDE)
        deposit(dhead, row, step, WIDE_AT(dy, 0, step) * WIDE_AT(slopes, row, step));
}

// The losses of a learned policy's critic and actor. `slopes` are their derivatives by the first tensor.

OPERATION squared_error(Team *team, In x, In target, Out y, Out slopes) {
    FOR_EACH(team, row, y.rows, at, y.length, WIDE) {
        wide miss = WIDE_AT(x, row, at) - WIDE_AT(target, row, at);
        WIDE_AT(y, row, at) = miss * miss / 2;
        if (slopes.rows) WIDE_AT(slopes, row, at) = miss;
    }
}

OPERATION policy_loss(Team *team, In logits, In rewards, Out y, Out slopes, int actions, float entropy) {
    FOR_EACH(team, block, y.rows, at, y.length, LANES) {
        int first = block * actions, end = first + actions;
        vec largest = VEC_AT(logits, first, at), total = 0, mean = 0;
        for (int row = first + 1; row < end; row++) largest = AT_LEAST(VEC_AT(logits, row, at), largest);
        for (int row = first; row < end; row++) {
            vec logit = VEC_AT(logits, row, at) - largest, odds = power2(M_LOG2E_F * logit);
            total += odds;
            mean += odds * (entropy * logit - VEC_AT(rewards, row, at));
        }
        mean /= total;
        VEC_AT(y, block, at) = mean - entropy * M_LN2_F * logarithm2(total);
        for (int row = first; row < (slopes.rows ? end : first); row++) {
            vec logit = VEC_AT(logits, row, at) - largest, chance = power2(M_LOG2E_F * logit) / total;
            VEC_AT(slopes, row, at) = chance * (entropy * logit - VEC_AT(rewards, row, at) - mean);
        }
    }
}
