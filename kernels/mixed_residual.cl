// A residual layer in mixed precision, in one operation: y = norm(x + dropout(W branch + bias)).
// The branch is a given stash, or else it is dropout(activation(W₁ x + bias₁)), whose hidden rows are made and used
// in turns. x and a given branch have `blocks` × 8 rows.

#define HIDDEN_BLOCKS 4  // in a turn

// `scales` [1, length] is one over each position's deviation.
OPERATION residual(Team *team, In x, In branch, In weights, In bias, In gain, In shift, Out y, Out x_stash,
                   Out normal_stash, Out scales, const int blocks, uint stream, const uint threshold,
                   In hidden_weights, In hidden_bias, Out hidden_stash, Out slopes, Choice kind, uint hidden_stream) {
    warm(team, bias), warm(team, hidden_bias), warm(team, gain), warm(team, shift);
    warm(team, hidden_weights), warm(team, weights);
    FOR_EACH(team, number, normal_stash.rows, lane, 32, 1) {
        Strip strip = strip_of(number, lane);
        Block z[MOST_BLOCKS], sums[MOST_BLOCKS];
        uint2 given[MOST_BLOCKS];
        UNROLL for (int j = 0; j < blocks; j++) {
            z[j] = load_features(x, strip, j);
            given[j] = operand_of(branch.rows ? widened(*stashed(branch, strip, j)) : z[j], FORWARD);
            sums[j] = for_features(bias, strip, j);
        }
        if (branch.rows) multiply_blocks(weights, 0, strip, given, blocks, sums, blocks, FORWARD);
        else UNROLL for (int j = 0; j < blocks; j++) stash_away(x_stash, strip, j, z[j]);
        Dropout dropout = open_dropout(team, hidden_stream, threshold);
        _Pragma("nounroll") for (int turn = 0, first = 0; turn < hidden_weights.rows; turn++, first += HIDDEN_BLOCKS) {
            Block hidden[HIDDEN_BLOCKS];
            uint2 operands[HIDDEN_BLOCKS];
            UNROLL for (int j = 0; j < HIDDEN_BLOCKS; j++) hidden[j] = for_features(hidden_bias, strip, first + j);
            multiply_blocks(hidden_weights, turn, strip, given, blocks, hidden, HIDDEN_BLOCKS, FORWARD);
            UNROLL for (int j = 0; j < HIDDEN_BLOCKS; j++) {
                Block slope, factor = kept_in_block(dropout, strip, first + j, x.length);
                hidden[j] = quick_activation(kind, hidden[j], &slope) * factor;
                operands[j] = operand_of(hidden[j], FORWARD);
                stash_away(hidden_stash, strip, first + j, hidden[j]);
                stash_away(slopes, strip, first + j, slope * factor);
            }
            multiply_blocks(weights, turn, strip, operands, HIDDEN_BLOCKS, sums, blocks, FORWARD);
        }

        dropout = open_dropout(team, stream, threshold);
        Block total = 0, squares = 0;
        UNROLL for (int j = 0; j < blocks; j++) total += z[j] += sums[j] * kept_in_block(dropout, strip, j, x.length);
        float2 mean = feature_sums(total) * (0.125f / blocks);
        UNROLL for (int j = 0; j < blocks; j++) z[j] -= mean.xyxy, squares += z[j] * z[j];
        float2 scale = rsqrt(feature_sums(squares) * (0.125f / blocks) + 1e-5f);
        store_pair(scales, strip, strip.t, 0, scale);
        UNROLL for (int j = 0; j < blocks; j++) {
            Block normal = z[j] * scale.xyxy;
            stash_away(normal_stash, strip, j, normal);
            store_features(y, strip, j, normal * for_features(gain, strip, j) + for_features(shift, strip, j));
        }
    }
}

// Sums a block of each of two tensors over the strip's positions, into a row of `sums` that holds them side by side.
// In each exchange a lane hands over half of its sums and takes on the other half.
INLINE void sum_strip(Out sums, Strip strip, int block, Block first, Block second) {
    float2 left = first.even + first.odd, right = second.even + second.odd;
    bool takes_second = strip.g & 4, takes_odd = strip.g & 2;
    float2 given = takes_second ? left : right;
    float2 pair = (takes_second ? right : left) + (float2)(swapped(given.x, 16), swapped(given.y, 16));
    float sum = (takes_odd ? pair.y : pair.x) + swapped(takes_odd ? pair.x : pair.y, 8);
    sum += swapped(sum, 4);
    AT(sums, strip.number, takes_second * (sums.length / 2) + 8 * block + 2 * strip.t + takes_odd) = sum;
}

// Leaves the gradients of both products in stashes, and each strip's part of the gain's and the shift's in `norm_sums`.
OPERATION residual_backward(Team *team, In dy, In weights, In gain, In normal_stash, In scales, Sum dx, Out dbranch,
                            Out norm_sums, Out product_stash, const int blocks, uint stream,
                            const uint threshold, In hidden_weights, In slopes, Out hidden_stash) {
    warm(team, gain), warm(team, weights), warm(team, hidden_weights);
    FOR_EACH(team, number, normal_stash.rows, lane, 32, 1) {
        Strip strip = strip_of(number, lane);
        Block dz[MOST_BLOCKS], normal[MOST_BLOCKS], plain = 0, weighted = 0;
        uint2 dproduct[MOST_BLOCKS];
        uint2 next_slopes[HIDDEN_BLOCKS];  // on their way a turn early
        Block scale = load_pair(scales, strip, 0, 0).xyxy;
        UNROLL for (int j = 0; j < blocks; j++)
            dz[j] = load_features(dy, strip, j), normal[j] = widened(*stashed(normal_stash, strip, j));
        if (slopes.rows) UNROLL for (int j = 0; j < HIDDEN_BLOCKS; j++) next_slopes[j] = *stashed(slopes, strip, j);
        UNROLL for (int j = 0; j < blocks; j++) {
            sum_strip(norm_sums, strip, j, dz[j] * normal[j], dz[j]);
            plain += dz[j] *= for_features(gain, strip, j);
            weighted += dz[j] * normal[j];
        }
        plain = feature_sums(plain).xyxy * (0.125f / blocks);
        weighted = feature_sums(weighted).xyxy * (0.125f / blocks);
        Dropout dropout = open_dropout(team, stream, threshold);
        UNROLL for (int j = 0; j < blocks; j++) {
            dz[j] = (dz[j] - plain - normal[j] * weighted) * scale;
            Block passed = dz[j] * kept_in_block(dropout, strip, j, dy.length);
            stash_away(product_stash, strip, j, passed);
            dproduct[j] = operand_of(passed, BACKWARD);
        }

        _Pragma("nounroll") for (int turn = 0, first = 0; turn < hidden_weights.rows; turn++, first += HIDDEN_BLOCKS) {
            Block hidden[HIDDEN_BLOCKS] = {0};
            uint2 slope[HIDDEN_BLOCKS], operands[HIDDEN_BLOCKS];
            int next = min(turn + 1, hidden_weights.rows - 1) * HIDDEN_BLOCKS;
            UNROLL for (int j = 0; j < HIDDEN_BLOCKS; j++)
                slope[j] = next_slopes[j], next_slopes[j] = *stashed(slopes, strip, next + j);
            multiply_blocks(weights, turn, strip, dproduct, blocks, hidden, HIDDEN_BLOCKS, BACKWARD);
            UNROLL for (int j = 0; j < HIDDEN_BLOCKS; j++) {
                stash_away(hidden_stash, strip, first + j, hidden[j] *= widened(slope[j]));
                operands[j] = operand_of(hidden[j], BACKWARD);
            }
            multiply_blocks(hidden_weights, turn, strip, operands, HIDDEN_BLOCKS, dz, blocks, BACKWARD);
        }
        deposit_features(dx, strip, 0, dz, blocks);
        if (dbranch.rows) {
            Block sums[MOST_BLOCKS] = {0};
            multiply_blocks(weights, 0, strip, dproduct, blocks, sums, blocks, BACKWARD);
            UNROLL for (int j = 0; j < blocks; j++) stash_away(dbranch, strip, j, sums[j]);
        }
    }
}

// Over the strips of all the work-group's samples, into the first one's slot.
OPERATION norm_gradients(Team *team, In norm_sums, Sum dgain, Sum dshift) {
    Team all = joined(team);
    FOR_EACH(&all, second, 2, at, dgain.length, WIDE) {
        float4 sum = 0;
        UNROLL_PAIRS for (int strip = 0; strip < norm_sums.rows; strip++)
            sum += members_sum(team, norm_sums, strip, second * dgain.length + at);
        deposit(in_first_slot(team, second ? dshift : dgain), 0, at, sum);
    }
    part_again(team, all);
}
