// A matrix product on a CPU. A tile of the result stays in registers, and for each k a column of a is broadcast
// over a row of b:
//
//                    b[k]  [ wide | wide | wide ]
//     a[row    ][k]  →     [      |      |      ]
//     a[row + 1][k]  →     [      |      |      ]   TILE_ROWS
//     …

// What a tile may do to its sums as it stores them: nothing, add another tensor, or multiply by one.
enum { STORE, PLUS, TIMES };

// Where a tile lies in y, and its size. The last two are constants.
typedef struct {
    int row, at, rows, vectors;
} Tile;

INLINE void store_tile(wide sum[8][3], Out y, In other, Tile tile, const int way) {
    global float *to = &AT(y, tile.row, tile.at);
    global const float *from = &AT(other, tile.row, tile.at);
    UNROLL for (int r = 0; r < tile.rows; r++, to += y.stride, from += y.stride) {
        if (tile.row + r == y.rows) return;
        UNROLL for (int v = 0; v < tile.vectors; v++) {
            wide x = sum[r][v], operand = way == STORE ? 0 : ((global const wide *)from)[v];
            ((global wide *)to)[v] = way == STORE ? x : way == PLUS ? x + operand : x * operand;
        }
    }
}

// This tile and those below it, down to row `end`.
INLINE void multiply_tiles(Product p, In other, int way, Tile tile, int end, const bool transposed) {
    long step = transposed ? p.a.stride : 1, start[8];
    UNROLL for (int r = 0; r < tile.rows; r++) start[r] = transposed ? r : r * p.a.stride;
    NO_UNROLL for (; tile.row < end; tile.row += tile.rows) {
        // Rows past the end are not stored. They read padding, or else the first row again.
        if (!transposed && tile.row + tile.rows > end)
            UNROLL for (int r = 1; r < tile.rows; r++) start[r] = tile.row + r < end ? start[r] : 0;
        wide sum[8][3] = {0};
        if (p.bias.rows)
            UNROLL for (int r = 0; r < tile.rows; r++)
                UNROLL for (int v = 0; v < tile.vectors; v++) sum[r][v] = (&AT(p.bias, 0, tile.row))[r];
        global const float *left = transposed ? &AT(p.a, 0, tile.row) : &AT(p.a, tile.row, 0);
        global const float *right = &AT(p.b, 0, tile.at);
        int k = p.b.rows;
        NO_UNROLL do {
            UNROLL for (int r = 0; r < tile.rows; r++)
                UNROLL for (int v = 0; v < tile.vectors; v++)
                    sum[r][v] += left[start[r]] * ((global const wide *)right)[v];
            left += step, right += p.b.stride;
        } while (--k);
        if (way == STORE) store_tile(sum, p.y, other, tile, STORE);
        else if (way == PLUS) store_tile(sum, p.y, other, tile, PLUS);
        else store_tile(sum, p.y, other, tile, TIMES);
    }
}

// Where registers are few, a tile of fewer vectors takes more rows, as far as whole ones fit.
INLINE void multiply_columns(Product p, In other, int way, int at, const int vectors, const bool transposed) {
    int tall = 0;
    if (TILE_ROWS < 8 && vectors < 3) {
        tall = vectors == 2 ? p.y.rows / 12 * 12 : p.y.rows / 8 * 8;
        multiply_tiles(p, other, way, (Tile){0, at, vectors == 2 ? 6 : 8, vectors}, tall, transposed);
    }
    multiply_tiles(p, other, way, (Tile){tall, at, TILE_ROWS, vectors}, p.y.rows, transposed);
}

INLINE void multiply_all(Product p, In other, int way, const bool transposed) {
    for (int at = 0, vectors; at < p.y.length; at += vectors * WIDE) {
        int remaining = (p.y.length - at + WIDE - 1) / WIDE;
        vectors = remaining == 4 ? 2 : min(remaining, 3);  // a lone vector would starve the multipliers
        if (vectors == 3) multiply_columns(p, other, way, at, 3, transposed);
        else if (vectors == 2) multiply_columns(p, other, way, at, 2, transposed);
        else multiply_columns(p, other, way, at, 1, transposed);
    }
}

INLINE void finish_all(Team *team, Product p, int kind) {
    FOR_EACH(team, row, p.y.rows, at, p.y.length, WIDE)
        finish(p, kind, row, at, WIDE_AT(p.y, row, at), finish_operand(p, row, at));
}

// The usual activation, on all of y as one run of vectors. It is `finish_all`, with several vectors under way at once.
INLINE void gelu_all(Product p, const bool keeps_slopes) {
    global wide *y = &WIDE_AT(p.y, 0, 0), *slopes = &WIDE_AT(p.slopes, 0, 0);
    const int abreast = 2;  // regions are aligned to as many vectors
    NO_UNROLL for (int first = 0; first < p.y.rows * p.y.stride / WIDE; first += abreast) {
        wide x[2], square[2], odds[2];
        UNROLL for (int i = 0; i < abreast; i++) {
            x[i] = y[first + i], square[i] = x[i] * x[i];
            wide power = x[i] * (-M_LOG2E_F * GELU_LINEAR + -M_LOG2E_F * GELU_CUBIC * square[i]);
            odds[i] = AT_MOST(power, (wide)100);
        }
        powers_of_2(odds, abreast);
        UNROLL for (int i = 0; i < abreast; i++) {
            wide s = 1 / (1 + odds[i]), value = y[first + i] = x[i] * s;
            if (keeps_slopes) slopes[first + i] = gelu_slope(square[i], s, value);
        }
    }
}

INLINE void drop_all(Team *team, Product p) {
    FOR_EACH(team, row, p.y.rows, at, p.y.length, WIDE) {
        wide factor = kept(p.dropout, row, at, p.y.length);
        WIDE_AT(p.y, row, at) *= factor, WIDE_AT(p.slopes, row, at) *= factor;
    }
}

INLINE void compute_product(Team *team, Product p) {
    bool finishes = p.kind != IDENTITY || p.dropout.threshold;
    In other = p.factor.rows ? p.factor : p.addend.rows ? p.addend : p.y;
    int way = finishes ? STORE : p.factor.rows ? TIMES : p.addend.rows || p.y.adds ? PLUS : STORE;
    if (p.layout == A_TRANSPOSED) multiply_all(p, other, way, true);
    else multiply_all(p, other, way, false);
    if (p.kind == GELU) {
        if (p.slopes.rows) gelu_all(p, true);
        else gelu_all(p, false);
        if (p.dropout.threshold) drop_all(team, p);
    } else if (p.kind != IDENTITY) finish_all(team, p, p.kind);
    else if (finishes) finish_all(team, p, IDENTITY);
}
