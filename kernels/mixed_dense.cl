// A linear layer or a convolution in mixed precision.

#define MOST_BLOCKS 8  // that a lane holds of one tensor
#define MOST_OPERANDS 12  // blocks that it loads for one turn of a product

// The lane's two features of a block, so many positions after its first.
INLINE float2 load_beside(In x, Strip strip, int block, int by) {
    int apart = 8 * block * x.stride + by;
    if (x.is_local) {
        local const float *first = &LOCAL_AT(x, 2 * strip.t, strip.at) + apart;
        return (float2)(first[0], first[x.stride]);
    }
    global const float *first = &AT(x, 2 * strip.t, strip.at) + apart;
    return (float2)(first[0], first[x.stride]);
}

// A block at the previous, the same and the next position.
INLINE void load_taps(In x, Strip strip, int block, Block taps[3]) {
    float2 before = 0, after = 0;
    if ((uint)(strip.at - 1) < x.length) before = load_beside(x, strip, block, -1);
    if (strip.at + 2 < x.length) after = load_beside(x, strip, block, 2);
    Block same = taps[1] = load_features(x, strip, block);
    taps[0] = (Block)(before.x, same.x, before.y, same.z);
    taps[2] = (Block)(same.y, after.x, same.w, after.y);
}

// The same from a stash that holds zeros past its last position, as operands.
INLINE void load_stashed_taps(In x, Strip strip, int block, uint2 taps[3]) {
    int last = 16 * x.rows - 1;
    uint before = at_position(x, block, max(strip.at - 1, 0), strip.t);
    uint after = at_position(x, block, min(strip.at + 2, last), strip.t);
    uint2 same = taps[1] = by_position(*stashed(x, strip, block));
    taps[0] = (uint2)(strip.at ? before : 0, same.x);
    taps[2] = (uint2)(same.y, strip.at + 1 < last ? after : 0);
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
        Block sums[MOST_BLOCKS], earlier[MOST_BLOCKS] = {0};  // what y holds is fetched along with x
        if (way == BACKWARD && y.adds)
            UNROLL for (int j = 0; j < outputs; j++) earlier[j] = load_features(y, strip, first + j);
        UNROLL for (int j = 0; j < outputs; j++) sums[j] = for_features(bias, strip, first + j);
        _Pragma("nounroll") for (int turn = 0; turn < turns; turn++) {
            Block given[MOST_OPERANDS];
            uint2 operands[MOST_OPERANDS];
            UNROLL for (int k = 0; k < inputs; k++)
                if (taps == 3 && from_stash) load_stashed_taps(x, strip, turn * inputs + k, operands + 3 * k);
                else if (taps == 3) load_taps(x, strip, turn * inputs + k, given + 3 * k);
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
        else UNROLL for (int j = 0; j < outputs; j++)
            store_features(y, strip, first + j, way == BACKWARD ? sums[j] + earlier[j] : sums[j]);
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

// Stashes dy, `blocks` at a time. With `slopes` it first takes dy back through `pool`.
// With a `length` it takes only so many positions, from `from` on.
OPERATION stash_gradient(Team *team, In dy, Out stash, const int blocks, In slopes, int from, int length) {
    if (length) dy = positions_of(dy, from, length);
    FOR_EACH(team, number, stash.rows, worker, stash.length / (2 * blocks), 1) {
        Strip strip = strip_of(number, worker & 31);
        int first = (worker >> 5) * blocks;
        Block gradient[MOST_BLOCKS];
        UNROLL for (int j = 0, block = first; j < blocks; j++, block++)
            gradient[j] = slopes.rows
                ? load_pair(dy, strip, strip.t, 4 * block).xyxy * widened(*stashed(slopes, strip, block))
                : load_features(dy, strip, block);
        UNROLL for (int j = 0; j < blocks; j++) stash_away(stash, strip, first + j, gradient[j]);
    }
}

// x as it lies so many slots further on.
INLINE Tensor in_slot(Team *team, Tensor x, int slots) { return x.memory += (uint)(slots * team->slot_size), x; }

// Part of a weight's gradient: up to two lots of 16 rows, by 32 columns.
typedef struct {
    int row, column;
    float4 even[2][2], odd[2][2], totals[2];  // of x's even and odd features, and the bias's
} Tile;

typedef struct {
    uint4 dy[2], x[2];
} TileOperands;

INLINE Tile tile_of(Sum dw, int number, const int lots) {
    int across = (dw.length + 31) / 32;
    return (Tile){16 * lots * (number / across), 32 * (number % across)};
}

// Features 2g and 2g + 1 of the 16 from `first`, at the pairs of positions t and t + 4. Past the end, the last block.
INLINE uint4 load_fragment(In stash, Strip strip, int first) {
    int at = min(8 * first + 64 * (strip.g >> 2), stash.length - 64) + 8 * strip.t + 2 * (strip.g & 3);
    global const uint2 *words = (global const uint2 *)(&AT(stash, 0, at) + strip.number * stash.stride);
    return (uint4)(words[0], words[16]);
}

INLINE TileOperands load_tile_operands(Tile *tile, In dy, In x, Strip strip, const int lots) {
    TileOperands given;
    UNROLL for (int i = 0; i < lots; i++) given.dy[i] = load_fragment(dy, strip, tile->row + 16 * i);
    UNROLL for (int j = 0; j < 2; j++) given.x[j] = load_fragment(x, strip, tile->column + 16 * j);
    return given;
}

INLINE void add_to_tile(Tile *tile, TileOperands given, const int lots) {
    UNROLL for (int i = 0; i < lots; i++) {
        tile->totals[i] = outer_add(given.dy[i], ONES, tile->totals[i]);
        UNROLL for (int j = 0; j < 2; j++) {
            tile->even[i][j] = outer_add(given.dy[i], given.x[j].even, tile->even[i][j]);
            tile->odd[i][j] = outer_add(given.dy[i], given.x[j].odd, tile->odd[i][j]);
        }
    }
}

INLINE void deposit_tile(Sum dw, Sum dbias, Tile *tile, int lane, const int lots) {
    UNROLL for (int i = 0; i < lots; i++)
        UNROLL for (int second = 0; second < 2; second++) {
            int row = tile->row + 16 * i + 2 * (lane >> 2) + second, at = tile->column + 4 * (lane & 3);
            float total = second ? tile->totals[i].z : tile->totals[i].x;
            if (row < dbias.length && at == 0) deposit_one(dbias, 0, row, total);
            UNROLL for (int j = 0; j < 2; j++, at += 16) {
                float4 even = tile->even[i][j], odd = tile->odd[i][j];
                float4 sums = second ? (float4)(even.hi, odd.hi) : (float4)(even.lo, odd.lo);
                if (row < dw.rows && at < dw.length) deposit(dw, row, at, sums.xzyw);
            }
        }
}

#define STEPS_AT_ONCE 6

// `weight_gradient` within the pass, while dy is still in the cache: over the work-group's samples, into the first
// one's slot.
OPERATION weight_gradient_jointly(Team *team, In dy, In x, Sum dw, Sum dbias) {
    Team all = joined(team);
    dy = in_first_slot(team, dy), x = in_first_slot(team, x);
    const int strips = min(dy.rows, STEPS_AT_ONCE), samples = 2 * strips <= STEPS_AT_ONCE ? 2 : 1;  // at once
    FOR_EACH(&all, number, (dw.rows + 15) / 16 * ((dw.length + 31) / 32), lane, 32, 1) {
        Tile tile = tile_of(dw, number, 1);
        NO_UNROLL for (int member = 0; member < team->members; member += samples)
            NO_UNROLL for (int first = 0; first < dy.rows; first += strips) {
                TileOperands given[STEPS_AT_ONCE];
                UNROLL for (int i = 0; i < samples * strips; i++) {
                    int slot = min(member + i / strips, team->members - 1);
                    Strip strip = strip_of(min(first + i % strips, dy.rows - 1), lane);
                    given[i] = load_tile_operands(&tile, in_slot(team, dy, slot), in_slot(team, x, slot), strip, 1);
                }
                UNROLL for (int i = 0; i < samples * strips; i++)
                    if (member + i / strips < team->members && first + i % strips < dy.rows)
                        add_to_tile(&tile, given[i], 1);
            }
        deposit_tile(in_first_slot(team, dw), in_first_slot(team, dbias), &tile, lane, 1);
    }
    part_again(team, all);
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
