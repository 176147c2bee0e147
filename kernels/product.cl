// What a matrix product is given, and the elementwise work that may follow it while the result is at hand.

enum { PLAIN, A_TRANSPOSED, B_TRANSPOSED };

// y = dropout(activation(a b + bias)) × factor + addend. Everything but a, b and y is optional.
typedef struct {
    Tensor a, b, bias, y, slopes, factor, addend;
    int layout, kind;
    Dropout dropout;
    int span;     // if not 0, k is cut into parts this long, and each fills its own block of y's rows
    int members;  // the sum runs over this many slots from that of a and b
} Product;

INLINE int product_rows(Product p) { return p.layout == A_TRANSPOSED ? p.a.length : p.a.rows; }
INLINE int product_depth(Product p) { return p.layout == A_TRANSPOSED ? p.a.rows : p.a.length; }

// The one value that `finished` needs from memory, for a caller to fetch early.
INLINE wide finish_operand(Product p, int row, int at) {
    Tensor x = p.factor.rows ? p.factor : p.addend;
    return x.rows ? WIDE_AT(x, row, at) : 0;
}

// `kind` is p's, for a caller to make a constant.
INLINE wide finished(Product p, int kind, int row, int at, wide x, wide operand, wide *slope) {
    wide factor = kept(p.dropout, row, at, p.y.length);
    x = activation(kind, x, slope) * factor;
    *slope *= factor;
    return p.factor.rows ? x * operand : x + operand;
}

INLINE void finish(Product p, int kind, int row, int at, wide x, wide operand) {
    wide slope;
    WIDE_AT(p.y, row, at) = finished(p, kind, row, at, x, operand, &slope);
    if (p.slopes.rows) WIDE_AT(p.slopes, row, at) = slope;
}

#if GPU
// A worker's four vectors of y. Their operands are loaded before the product, so that the waits overlap.
typedef struct {
    int row[4], at[4];
    bool inside[4];
    wide operand[4];
} Quartet;

// `first` is the row of y where this part of k starts.
INLINE Quartet open_quartet(Product p, int first, int4 rows, int4 ats) {
    Quartet q = {{rows.x, rows.y, rows.z, rows.w}, {ats.x, ats.y, ats.z, ats.w}};
    UNROLL for (int i = 0; i < 4; i++) {
        q.inside[i] = q.row[i] < product_rows(p) && q.at[i] < p.y.length;
        q.row[i] += first;
        q.operand[i] = -0.0f;  // adding it is no work
    }
    Tensor x = p.factor.rows ? p.factor : p.y.adds ? p.y : p.addend;
    if (x.rows)
        UNROLL for (int i = 0; i < 4; i++)
            if (q.inside[i]) q.operand[i] = WIDE_AT(x, q.row[i], q.at[i]);
    return q;
}

INLINE void store_quartet(Product p, Quartet q, wide sums[4]) {
    wide slopes[4];
    UNROLL for (int i = 0; i < 4; i++)
        sums[i] = finished(p, p.kind, q.row[i], q.at[i], sums[i], q.operand[i], &slopes[i]);
    UNROLL for (int i = 0; i < 4; i++)
        if (q.inside[i]) WIDE_AT(p.y, q.row[i], q.at[i]) = sums[i];
    if (p.slopes.rows)
        UNROLL for (int i = 0; i < 4; i++)
            if (q.inside[i]) WIDE_AT(p.slopes, q.row[i], q.at[i]) = slopes[i];
}
#endif
