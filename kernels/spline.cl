// Natural cubic splines for ACEEMD's envelopes, one in each of LANES vector lanes; on a GPU LANES is 1.
//
// Sifting makes discrete decisions, so a rounding can change the result visibly. Each product that feeds a sum is
// therefore an explicit fma, and all devices that round division and square roots correctly give the same bits.

#pragma OPENCL FP_CONTRACT OFF

#if LANES == 1
typedef float floats;
typedef int mask;
#define any_lane(m) (m)
#define load_lanes(p) (*(p))
#else
#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
typedef JOIN(float, LANES) floats;
typedef JOIN(int, LANES) mask;
#define any_lane(m) any(m)
#define load_lanes(p) JOIN(vload, LANES)(0, p)
#endif

#define ALL(x) ((floats)(x))
#define INLINE static inline __attribute__((always_inline))

// The piece of a spline that ends at a knot. With bend = second derivative / 6, elimination leaves
// bend at its start = offset - coupling * bend at its end.
typedef struct {
    floats gap;  // its length; stored as 0 at a sample that is no knot
    floats slope, coupling, offset;
} Segment;

typedef struct {
    floats at, value;  // the latest knot
    Segment segment;   // the one that ends there
} Fit;

// A knot completes the equation of the knot before it.
INLINE Segment fit_sample(Fit *fit, mask knot, float at, floats value) {
    Segment last = fit->segment, next;
    next.gap = at - fit->at;
    next.slope = (value - fit->value) * (1 / next.gap);
    floats pivot = fma(-last.gap, last.coupling, 2 * (last.gap + next.gap));
    floats inverse = last.gap > 0 ? 1 / pivot : ALL(0);  // a natural spline has no bend at its first knot
    next.coupling = next.gap * inverse;
    next.offset = fma(-last.gap, last.offset, fma(value - fit->value, 1 / next.gap, -last.slope)) * inverse;

    fit->at = knot ? ALL(at) : fit->at;
    fit->value = knot ? value : fit->value;
    fit->segment.gap = knot ? next.gap : last.gap;
    fit->segment.slope = knot ? next.slope : last.slope;
    fit->segment.coupling = knot ? next.coupling : last.coupling;
    fit->segment.offset = knot ? next.offset : last.offset;
    next.gap = knot ? next.gap : ALL(0);
    return next;
}

typedef struct {
    floats at, c0, c1, c2, c3;  // the current segment as a cubic in the distance back from its end, `at`
    floats bend;                // at its start
} Cubic;

// The spline's height at a sample, for samples visited from the last to the first.
INLINE floats evaluate(Cubic *cubic, Segment segment, float at, floats value) {
    mask knot = segment.gap > 0;
    floats end = cubic->bend, start = fma(-segment.coupling, end, segment.offset);
    cubic->at = knot ? ALL(at) : cubic->at;
    cubic->c0 = knot ? value : cubic->c0;
    cubic->c1 = knot ? fma(-segment.gap, fma(ALL(2), end, start), -segment.slope) : cubic->c1;
    cubic->c2 = knot ? 3 * end : cubic->c2;
    cubic->c3 = knot ? (start - end) * (1 / segment.gap) : cubic->c3;
    cubic->bend = knot ? start : end;
    floats t = cubic->at - at;
    return fma(fma(fma(cubic->c3, t, cubic->c2), t, cubic->c1), t, cubic->c0);
}
