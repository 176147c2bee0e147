// Work across the lanes of a vector: transposing, and summing along rows.

#if GPU
// Transposes WIDE vectors. Sorting even from odd lanes, log2(WIDE) times over, does it.
INLINE void flip(wide block[WIDE]) {
    UNROLL for (int done = 1; done < WIDE; done *= 2) {
        wide sorted[WIDE];
        UNROLL for (int i = 0; i < WIDE / 2; i++) {
            sorted[i] = (wide)(block[2 * i].even, block[2 * i + 1].even);
            sorted[i + WIDE / 2] = (wide)(block[2 * i].odd, block[2 * i + 1].odd);
        }
        UNROLL for (int i = 0; i < WIDE; i++) block[i] = sorted[i];
    }
}
#else
// The same in a CPU's cheap shuffles: fours of lanes change places whole, and then are sorted within themselves.
// `shuffle2` numbers its second vector's lanes from WIDE on.
INLINE void flip(wide block[WIDE]) {
    wide_uint lane = JOIN(as_uint, WIDE)(WIDE_LANES);
    UNROLL for (uint bit = WIDE / 2; bit >= 4; bit /= 2)
        UNROLL for (int i = 0; i < WIDE; i++) {
            if (i & bit) continue;
            wide_uint lower = (lane & ~bit) + (lane & bit) * (WIDE / bit);
            wide a = block[i], b = block[i + bit];
            block[i] = shuffle2(a, b, lower), block[i + bit] = shuffle2(a, b, lower + bit);
        }
    wide_uint even = (lane & ~3u) + (lane & 1) * 2 + (lane & 2) * (WIDE / 2);
    UNROLL for (int done = 0; done < 2; done++)
        UNROLL for (int i = 0; i < WIDE; i += 4) {
            wide a = block[i], b = block[i + 1], c = block[i + 2], d = block[i + 3];
            block[i] = shuffle2(a, b, even), block[i + 2] = shuffle2(a, b, even + 1);
            block[i + 1] = shuffle2(c, d, even), block[i + 3] = shuffle2(c, d, even + 1);
        }
}

// Lane i of the result is the sum of block[i]'s lanes. For each bit of a lane's number, two vectors become one: the
// lanes without that bit go on with the first's sum, and the others with the second's. Not every GPU's compiler lets
// a vector be indexed so.
INLINE wide lane_sums(wide block[WIDE]) {
    UNROLL for (int bit = WIDE / 2; bit; bit /= 2)
        UNROLL for (int i = 0; i < WIDE / 2; i++) {
            if (i >= bit) continue;
            wide own, other;
            UNROLL for (int lane = 0; lane < WIDE; lane++) {
                wide from = block[i + (lane & bit)];
                own[lane] = from[lane], other[lane] = from[lane ^ bit];
            }
            block[i] = own + other;
        }
    return block[0];
}
#endif

INLINE float lane_sum(wide x) {
    UNROLL for (int done = 1; done < WIDE; done *= 2) x = (wide)(x.even + x.odd, x.even + x.odd);
    return x.s0;
}

// Each lane's part of the sum along a row of x, or of x × factor.
INLINE wide row_lanes(In x, In factor, int row) {
    wide sum = 0;
    if (factor.rows)
        UNROLL_LOADS for (int at = 0; at < x.length; at += WIDE)
            sum += within(WIDE_AT(x, row, at) * WIDE_AT(factor, row, at), at, x.length);
    else
        UNROLL_LOADS for (int at = 0; at < x.length; at += WIDE) sum += within(WIDE_AT(x, row, at), at, x.length);
    return sum;
}

INLINE float row_sum(In x, In factor, int row) { return lane_sum(row_lanes(x, factor, row)); }

OPERATION transpose(Team *team, In x, Sum y) {
    FOR_EACH(team, tile, (x.rows + WIDE - 1) / WIDE, at, x.length, WIDE) {
        wide block[WIDE];
        UNROLL for (int i = 0; i < WIDE; i++) block[i] = WIDE_AT(x, min(tile * WIDE + i, x.rows - 1), at);
        flip(block);
        UNROLL for (int i = 0; i < WIDE; i++)
            if (at + i < y.rows) deposit(y, at + i, tile * WIDE, block[i]);
    }
}

// y[0][row] = the sum along that row of x, or of x × factor. These are the gradients of biases and gains.
OPERATION sum_rows(Team *team, In x, In factor, Sum y) {
#if GPU
    FOR_EACH(team, only, 1, row, x.rows, 1) deposit_one(y, 0, row, row_sum(x, factor, row));
#else
    int last = (x.length - 1) / WIDE * WIDE;  // the one vector with padding
    FOR_EACH(team, only, 1, first, x.rows, WIDE) {
        wide sums[WIDE];
        int rows = min(WIDE, x.rows - first);
        if (factor.rows || rows < WIDE) {
            NO_UNROLL for (int i = 0; i < WIDE; i++) sums[i] = i < rows ? row_lanes(x, factor, first + i) : 0;
            deposit(y, 0, first, lane_sums(sums));
            continue;
        }
        wide totals[WIDE];
        UNROLL for (int i = 0; i < WIDE; i++) totals[i] = within(WIDE_AT(x, first + i, last), last, x.length);
        NO_UNROLL for (int at = 0; at < last; at += WIDE) {
            global const float *from = &AT(x, first, at);
            UNROLL for (int i = 0; i < WIDE; i++, from += x.stride) totals[i] += *(global wide *)from;
        }
        deposit(y, 0, first, lane_sums(totals));
    }
#endif
}
