// A GPU's pass of sifting, for up to 64 samples, with the same bits as sift_samples.cl.
//
// That one's 40 bytes a sample overflow a GPU's caches. Here the values lie in local memory, a set of samples is one
// word, and only the knots keep anything between elimination and back substitution.

typedef local float *Row;
#define VALUE(row, i) (row)[(i) * GROUP]  // a group's rows interleave

typedef ulong Set;  // a bit for each sample

INLINE int first_of(Set set) { return popcount((set - 1) & ~set); }

typedef struct {
    int count;
    Set peaks, troughs;
} Extrema;

INLINE Extrema mark_extrema(Row row, int n) {
    Set peaks = 0, troughs = 0;
    float ahead = 0;  // the first move from here on that is not zero
    float value = VALUE(row, n - 1);
    for (int i = n - 1; i > 0; i--) {
        float before = VALUE(row, i - 1), behind = value - before;
        peaks = 2 * peaks + (behind > 0 & ahead < 0), troughs = 2 * troughs + (behind < 0 & ahead > 0);
        ahead = behind != 0 ? behind : ahead;
        value = before;
    }
    return (Extrema){popcount(peaks | troughs), 2 * peaks, 2 * troughs};
}

INLINE Set midpoints(Set turns) {
    Set found = 0;
    for (int at = first_of(turns); turns &= turns - 1;) {
        int next = first_of(turns);
        found |= (Set)(next - at > 1) << (at + next) / 2;
        at = next;
    }
    return found;
}

typedef struct {
    Set knots;  // but for the first sample
    int left;   // segments still to come, on the way back
    Cubic cubic;
} Envelope;

// `kept` takes each segment's coupling and offset. It goes by index: a walking pointer crashes Intel's GPU compiler.
INLINE Envelope fit_envelope(Row row, Set knots, private float2 *kept) {
    Fit fit = {0, VALUE(row, 0), {0, 0, 0, 0}};
    int count = 0;
    for (Set left = knots; left; left &= left - 1) {
        Segment segment = fit_sample(&fit, true, first_of(left), VALUE(row, first_of(left)));
        kept[count++] = (float2)(segment.coupling, segment.offset);
    }
    return (Envelope){knots, count, {0, 0, 0, 0, 0, 0}};
}

// For samples visited from the last to the first.
INLINE float height(Envelope *envelope, const private float2 *kept, Row row, int i, float value) {
    Segment segment = {0, 0, 0, 0};
    if (envelope->knots >> i & 1) {
        float2 own = kept[--envelope->left];
        int gap = clz((envelope->knots | 1) << (64 - i)) + 1;
        segment = (Segment){gap, (value - VALUE(row, i - gap)) * (1 / (float)gap), own.x, own.y};
    }
    return evaluate(&envelope->cubic, segment, i, value);
}

// Only if it is `active`. Returns whether it has yet to settle.
INLINE mask subtract_mean(Row row, int n, Extrema extrema, mask with_midpoints, mask active) {
    if (!active) return false;
    Set shared = (Set)1 << (n - 1) | (with_midpoints ? midpoints(extrema.peaks | extrema.troughs) : 0);
    float2 upper_kept[CAPACITY], lower_kept[CAPACITY];
    Envelope upper = fit_envelope(row, shared | extrema.peaks, upper_kept);
    Envelope lower = fit_envelope(row, shared | extrema.troughs, lower_kept);
    float energy = VALUE(row, 0) * VALUE(row, 0), subtracted = energy;  // a knot of both envelopes, and so their mean
    for (int i = n - 1; i > 0; i--) {
        float value = VALUE(row, i);
        float sum = height(&upper, upper_kept, row, i, value) + height(&lower, lower_kept, row, i, value);
        VALUE(row, i) = fma(-0.5f, sum, value);
        energy = fma(value, value, energy);
        subtracted = fma(0.25f * sum, sum, subtracted);
    }
    VALUE(row, 0) = 0;
    return subtracted > SETTLED * energy;
}
