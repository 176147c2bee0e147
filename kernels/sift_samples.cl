// A pass of sifting in which no lane branches: each of three sweeps visits every sample, and selects at the knots.
//     <-  mark_extrema      where is the next peak or trough?
//     ->  fit_envelopes     forward elimination of both splines' tridiagonal systems
//     <-  subtract_mean     back substitution, evaluation and the energies
//
// Defines: CAPACITY, the samples that a work-item keeps in private memory, or 0 to keep them in `scratch`.

typedef struct {
    floats value;
    floats next_turn;  // 1 + the distance to the next extremum from here on; negative for a trough, infinite for none
    Segment upper, lower;
} Sample;

#if CAPACITY
typedef private Sample *Row;
#define AT(row, i) (row)[i]
#else
typedef global Sample *Row;
#define AT(row, i) (row)[(i) * GROUP]  // a group's rows interleave
#endif

#define VALUE(row, i) AT(row, i).value

typedef struct {
    floats count;  // their places are in the row
} Extrema;

INLINE Extrema mark_extrema(Row row, int n) {
    floats count = 0, next_turn = INFINITY;
    floats ahead = 0;  // the first move from here on that is not zero
    floats value = AT(row, n - 1).value;
    for (int i = n - 1; i > 0; i--) {
        floats before = AT(row, i - 1).value, behind = value - before;
        mask peak = (behind > 0) & (ahead < 0), trough = (behind < 0) & (ahead > 0);
        next_turn = peak ? ALL(1) : trough ? ALL(-1) : next_turn + copysign(ALL(1), next_turn);
        AT(row, i).next_turn = next_turn;
        count = (peak | trough) ? count + 1 : count;
        ahead = behind != 0 ? behind : ahead;
        value = before;
    }
    return (Extrema){count};
}

INLINE void fit_envelopes(Row row, int n, mask with_midpoints) {
    Fit upper = {ALL(0), AT(row, 0).value, {ALL(0), ALL(0), ALL(0), ALL(0)}}, lower = upper;
    floats since_turn = -INFINITY;  // 1 + the distance to the latest extremum
    for (int i = 1; i < n; i++) {
        floats value = AT(row, i).value, next_turn = AT(row, i).next_turn;
        since_turn += 1;
        floats lead = fabs(next_turn) - since_turn;  // how much nearer the extremum behind is than the one ahead
        since_turn = fabs(next_turn) == 1 ? ALL(1) : since_turn;
        mask shared = (with_midpoints & ((lead == 0) | (lead == 1))) | (mask)(i == n - 1 ? -1 : 0);
        AT(row, i).upper = fit_sample(&upper, shared | (next_turn == 1), i, value);
        AT(row, i).lower = fit_sample(&lower, shared | (next_turn == -1), i, value);
    }
}

// Changes the `active` lanes only, and returns those that have not settled.
INLINE mask subtract_mean(Row row, int n, Extrema extrema, mask with_midpoints, mask active) {
    fit_envelopes(row, n, with_midpoints);
    Cubic upper = {ALL(0), ALL(0), ALL(0), ALL(0), ALL(0), ALL(0)}, lower = upper;
    floats first = AT(row, 0).value;  // a knot of both envelopes, and so their mean
    floats energy = first * first, subtracted = energy;
    AT(row, 0).value = active ? ALL(0) : first;
    for (int i = n - 1; i > 0; i--) {
        floats value = AT(row, i).value;
        floats sum = evaluate(&upper, AT(row, i).upper, i, value) + evaluate(&lower, AT(row, i).lower, i, value);
        AT(row, i).value = active ? fma(ALL(-0.5f), sum, value) : value;
        energy = fma(value, value, energy);
        subtracted = fma(0.25f * sum, sum, subtracted);
    }
    return active & (subtracted > SETTLED * energy);
}
