// A linear layer or a convolution in mixed precision.

#define MOST_BLOCKS 8  // that a lane holds of one tensor

// A block at the previous, the same and the next position.
INLINE void load_taps(In x, Strip strip, int block, Block taps[3]) {
    global const float *first = (global const float *)pair_at(x, strip, 2 * strip.t, 8 * block);
    float2 before = 0, after = 0;
    if ((uint)(strip.at - 1) < x.length) before = (float2)(first[-1], first[x.stride - 1]);
    if (strip.at + 2 < x.length) after = (float2)(first[2], first[x.stride + 2]);
    Block same = taps[1] = load_features(x, strip, block);
    taps[0] = (Block)(before.x, same.x, before.y, same.z);
    taps[2] = (Block)(same.y, after.x, same.w, after.y);
}

// The activation, and then the larger of each pair of features. The loser's slope is zero.
INLINE void pool(Out y, Out slopes, Strip strip, int block, int kind, Block x) {
    Block slope, value = quick_activation(kind, x, &slope);
    int2 first_wins = value.lo >= value.hi | value.lo != value.lo;
    store_pair(y, strip, strip.t, 4 * block, first_wins ? value.lo : value.hi);
    stash_away(slopes, strip, block, (int4)(first_wins, ~first_wins) ? slope : (Block)0);
}

// y = W x + bias over 1 or 3 taps, `inputs` and `outputs` blocks at a time. With `slopes`, y is pooled.
// With the weights packed the other way it is its own backward pass. y may be a stash, and x on the way back.
OPERATION dense(Team *team, In x, In weights, In bias, Sum y, Out x_stash, const int inputs, const int outputs,
                const int taps, const int way, const int from_stash, const int to_stash, Out slopes, Choice kind) {
    int strips = from_stash ? x.rows : (x.length + 15) / 16;
    int all_inputs = from_stash ? x.length / 64 : (x.rows + 7) / 8, turns = all_inputs / inputs;
    warm(team, bias), warm(team, weights);
    FOR_EACH(team, number, strips, worker, 32 * (weights.rows / turns), 1) {
        Strip strip = strip_of(number, worker & 31);
        int pass = worker >> 5, first = pass * outputs;
        Block sums[MOST_BLOCKS];
        UNROLL for (int j = 0; j < outputs; j++) sums[j] = for_features(bias, strip, first + j);
        _Pragma("nounroll") for (int turn = 0; turn < turns; turn++) {
            Block given[MOST_BLOCKS];
            uint2 operands[MOST_BLOCKS];
            UNROLL for (int k = 0; k < inputs; k++)
                if (taps == 3) load_taps(x, strip, turn * inputs + k, given + 3 * k);
                else if (from_stash) operands[k] = by_position(*stashed(x, strip, turn * inputs + k));
                else given[k] = load_features(x, strip, turn * inputs + k);
            if (!from_stash) UNROLL for (int i = 0; i < taps * inputs; i++) operands[i] = operand_of(given[i], way);
            if (x_stash.rows && pass == 0)
                UNROLL for (int i = 0; i < taps * inputs; i++)
                    stash_away(x_stash, strip, i % taps * all_inputs + turn * inputs + i / taps, given[i]);
            multiply_blocks(weights, pass * turns + turn, strip, operands, taps * inputs, sums, outputs, way);
        }
        if (slopes.rows) UNROLL for (int j = 0; j < outputs; j++) pool(y, slopes, strip, first + j, kind, sums[j]);
        else if (to_stash) UNROLL for (int j = 0; j < outputs; j++) stash_away(y, strip, first + j, sums[j]);
        else deposit_features(y, strip, first, sums, outputs);
    }
}

// So many positions of x, from an even one on.
INLINE Tensor positions_of(Tensor x, int from, int length) { return x.start += from, x.length = length, x; }

// A block of an input [rows, length] where it lies in the sample, which aligns nothing. Zero past its ends.
INLINE Block load_from_sample(global const float *x, int rows, int length, Strip strip, int block) {
    float lanes[4];
    UNROLL for (int i = 0; i < 4; i++) {
        int row = 8 * block + 2 * strip.t + i / 2, at = strip.at + i % 2;
        lanes[i] = row < rows && at < length ? x[row * length + at] : 0;
    }
    return (Block)(lanes[0], lanes[1], lanes[2], lanes[3]);
}

// y = W x + bias + code at `length` positions from `from` on, for the input x at `start` in the sample.
OPERATION embed(Team *team, int start, int rows, In weights, In bias, In code, Out y, Out x_stash, const int inputs,
                const int outputs, int from, int length) {
    code = positions_of(code, from, length), y = positions_of(y, from, length);
    warm(team, bias), warm(team, weights);
    FOR_EACH(team, number, x_stash.rows, lane, 32, 1) {
        Strip strip = strip_of(number, lane);
        Block sums[MOST_BLOCKS] = {0};
        _Pragma("nounroll") for (int turn = 0; turn < weights.rows; turn++) {
            Block given[MOST_BLOCKS];
            uint2 operands[MOST_BLOCKS];
            UNROLL for (int k = 0; k < inputs; k++)
                given[k] = load_from_sample(team->sample + start, rows, length, strip, turn * inputs + k);
            if (turn == 0)
                UNROLL for (int j = 0; j < outputs; j++)
                    sums[j] = for_features(bias, strip, j) + load_features(code, strip, j);
            UNROLL for (int k = 0; k < inputs; k++)
                operands[k] = operand_of(given[k], FORWARD), stash_away(x_stash, strip, turn * inputs + k, given[k]);
            multiply_blocks(weights, turn, strip, operands, inputs, sums, outputs, FORWARD);
        }
        if (strip.at < length) UNROLL for (int j = 0; j < outputs; j++) store_features(y, strip, j, sums[j]);
    }
}

// Stashes dy, `blocks` at a time. With `slopes` it first takes dy back through `pool`, into dz.
// With a `length` it takes only so many positions, from `from` on.
OPERATION stash_gradient(Team *team, In dy, Out stash, const int blocks, In slopes, Out dz, int from, int length) {
    if (length) dy = positions_of(dy, from, length);
    FOR_EACH(team, number, stash.rows, worker, stash.length / (2 * blocks), 1) {
        Strip strip = strip_of(number, worker & 31);
        int first = (worker >> 5) * blocks;
        Block gradient[MOST_BLOCKS];
        UNROLL for (int j = 0, block = first; j < blocks; j++, block++)
            gradient[j] = slopes.rows
                ? load_pair(dy, strip, strip.t, 4 * block).xyxy * widened(*stashed(slopes, strip, block))
                : load_features(dy, strip, block);
        UNROLL for (int j = 0; j < blocks; j++) {
            stash_away(stash, strip, first + j, gradient[j]);
            if (dz.rows) store_features(dz, strip, first + j, gradient[j]);
        }
    }
}

// x summed over the work-group's samples, of which there are at most 8.
INLINE float4 members_sum(Team *team, In x, int row, int at) {
    float4 terms[8], sum = 0;
    x = in_first_slot(team, x);
    UNROLL for (int i = 0; i < 8; i++) terms[i] = WIDE_AT(x, row, at + min(i, team->members - 1) * team->slot_size);
    UNROLL for (int i = 0; i < 8; i++) sum += i < team->members ? terms[i] : (float4)0;
    return sum;
}

// The gradient of a weight that is added to each sample, into the work-group's first slot.
OPERATION offset_gradient(Team *team, In dy, Sum dw) {
    Team all = joined(team);
    FOR_EACH(&all, row, dy.rows, at, dy.length, WIDE)
        deposit(in_first_slot(team, dw), row, at, members_sum(team, dy, row, at));
    part_again(team, all);
}
