// How attention on a GPU reaches its queries: by index, where they lie.
//
// The queries that one key/value head serves are numbered head after head, `count` to a head, and a worker takes one.

// A position in a loop. With a `lane`, it is read as one of the four that start at `at - lane`.
typedef struct {
    int at, lane;
} Position;

#define ALONE -1  // no lane

// Runs `body` for each Position from `first`, a multiple of 4, to `end`.
// A GPU reads four positions at once if `in_fours`, since its loads cost more than its arithmetic.
#define FOR_POSITIONS(position, first, end, in_fours, body)                                               \
    {                                                                                                     \
        int _at = (first);                                                                                \
        if (in_fours)                                                                                     \
            UNROLL_PAIRS for (; _at + 4 <= (end); _at += 4)                                               \
                UNROLL for (int _i = 0; _i < 4; _i++) { const Position position = {_at + _i, _i}; body }  \
        UNROLL_PAIRS for (; _at < (end); _at++) { const Position position = {_at, ALONE}; body }          \
    }

INLINE float lane_of(float4 x, int lane) { return lane == 0 ? x.x : lane == 1 ? x.y : lane == 2 ? x.z : x.w; }

INLINE float item(In x, int row, Position position) {
    if (position.lane == ALONE) return AT(x, row, position.at);
    return lane_of(*(global const float4 *)&AT(x, row, position.at - position.lane), position.lane);
}

typedef struct {
    int row;       // where the query lies in a tensor with one row for each head,
    int block;     // with d rows for each head,
    int position;  // and with one row for all
} Query;

// `stride` is that of q, and of every tensor that is indexed by query.
INLINE Query find_query(In selected, int stride, int d, int count, int group, int kv_head, int number) {
    int head = kv_head * group + number / count;
    int position = selected.rows ? (int)AT(selected, head, number % count) : number % count;
    return (Query){head * stride + position, head * d * stride + position, position};
}

// The query's element of x, `down` rows below where `layout` (row, block or position) says.
#define FETCH(query, layout, x, down) AT(x, down, query.layout)
#define PUT(query, layout, y, down, value) AT(y, down, query.layout) = (value)
