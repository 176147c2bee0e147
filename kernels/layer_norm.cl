// Layer norm down each column. Each pass is two operations: the columns' statistics, then every element.

// A GPU loads this many rows of a column before it waits for any. Those past the end repeat the last, and count zero.
#define AT_ONCE (GPU ? 16 : 1)
#define FOR_ROWS(row, rows, counts)                                        \
    for (int _first = 0; _first < (rows); _first += AT_ONCE)               \
        UNROLL for (int _i = 0, row = _first, counts = true; _i < AT_ONCE; \
                    _i++, counts = _first + _i < (rows), row += counts)

// moments [2, length]: the mean, and one over the deviation.
OPERATION norm_moments(Team *team, In x, Out moments) {
    FOR_EACH(team, only, 1, at, x.length, LANES) {
        vec mean = 0, squares = 0;
        FOR_ROWS(row, x.rows, counts) mean += (float)counts * VEC_AT(x, row, at);
        mean /= (float)x.rows;
        FOR_ROWS(row, x.rows, counts) {
            vec offset = (float)counts * (VEC_AT(x, row, at) - mean);
            squares += offset * offset;
        }
        VEC_AT(moments, 0, at) = mean;
        VEC_AT(moments, 1, at) = rsqrt(squares / (float)x.rows + 1e-5f);
    }
}

OPERATION norm(Team *team, In x, In moments, In gain, In bias, Out normal, Out y) {
    FOR_EACH(team, row, x.rows, at, x.length, WIDE) {
        wide value = (WIDE_AT(x, row, at) - WIDE_AT(moments, 0, at)) * WIDE_AT(moments, 1, at);
        WIDE_AT(y, row, at) = value * AT(gain, 0, row) + AT(bias, 0, row);
        if (normal.rows) WIDE_AT(normal, row, at) = value;
    }
}

// means [2, length]: those of g = dy × gain and of g × normal.
OPERATION norm_backward_means(Team *team, In dy, In normal, In gain, Out means) {
    FOR_EACH(team, only, 1, at, dy.length, LANES) {
        vec plain = 0, weighted = 0;
        FOR_ROWS(row, dy.rows, counts) {
            vec g = VEC_AT(dy, row, at) * (counts * AT(gain, 0, row));
            plain += g;
            weighted += g * VEC_AT(normal, row, at);
        }
        VEC_AT(means, 0, at) = plain / (float)dy.rows;
        VEC_AT(means, 1, at) = weighted / (float)dy.rows;
    }
}

// With `dbranch`, it is also the backward pass of the `add` before it.
OPERATION norm_backward(Team *team, In dy, In normal, In gain, In moments, In means, Sum dx, Sum dbranch, uint stream,
                        uint threshold) {
    Dropout dropout = open_dropout(team, stream, threshold);
    FOR_EACH(team, row, dy.rows, at, dy.length, WIDE) {
        wide g = WIDE_AT(dy, row, at) * AT(gain, 0, row);
        g = (g - WIDE_AT(means, 0, at) - WIDE_AT(normal, row, at) * WIDE_AT(means, 1, at)) * WIDE_AT(moments, 1, at);
        deposit(dx, row, at, g);
        if (dbranch.rows) deposit(dbranch, row, at, g * kept(dropout, row, at, dy.length));
    }
}
