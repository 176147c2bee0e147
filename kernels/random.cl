// The counter-based generator of compute/reference/random.py, and dropout.

#define MIX_HIGH_HALF(x) (x = (x ^ x >> 16) * 0x7FEB352Du, x = (x ^ x >> 15) * 0x846CA68Bu)
#define MIX(x) (MIX_HIGH_HALF(x), x ^= x >> 16)

// A stream is a key mixed once, so that each value costs one more mix.
INLINE uint open_stream(uint key) { return key += 0x9E3779B9u, MIX(key); }
INLINE uint draw(uint stream, uint counter) { return counter ^= stream, MIX(counter); }
INLINE uint random_bits(uint key, uint counter) { return draw(open_stream(key), counter); }

typedef struct {
    uint stream, threshold;
    float scale;
    int skipped;  // it draws as if each row began with so many more positions
} Dropout;

// `stream` holds the stream's number in its low half, and `skipped` in its high half.
INLINE Dropout open_dropout(Team *team, uint stream, uint threshold) {
    if (!threshold) return (Dropout){0, 0, 1, 0};
    float scale = reciprocal(1 - threshold * 0x1p-32f);
    return (Dropout){open_stream(random_bits(team->key, stream & 0xFFFF)), threshold, scale, stream >> 16};
}

INLINE int element_number(Dropout dropout, int row, int at, int length) {
    return row * (dropout.skipped + length) + dropout.skipped + at;
}

// 0 or 1 / (1 - rate), for the elements with these numbers. The backward pass draws the same factors again.
INLINE wide kept_among(Dropout dropout, wide_int numbers) {
    if (!dropout.threshold) return 1;
    wide_uint bits = JOIN(as_uint, WIDE)(numbers) ^ dropout.stream;
    MIX_HIGH_HALF(bits);  // the threshold's low half is zero
    return bits >= dropout.threshold ? (wide)dropout.scale : (wide)0;
}

INLINE wide kept(Dropout dropout, int row, int at, int length) {
    return kept_among(dropout, WIDE_LANES + element_number(dropout, row, at, length));
}
