// The vocabulary of the network's operations.
//
// A team of work-items takes one sample through a tape of operations (tape.cl), with a barrier between those that
// depend on each other. On a CPU the team is one work-item with wide vectors; on a GPU it is a work-group or several.
//
// An OPERATION's signature is its whole interface: the host reads it to encode the arguments and to place barriers.
// A `const` parameter is compiled in: the program holds a version of the operation for each of its values. On a GPU
// so is a `Choice`, and the absence of an argument, since testing for them would cost as much as a small operation.
//
// Defines: GPU, the layout for one; REAL_GPU, unless a CPU tests that layout; NVIDIA; WIDE, floats in a `wide`;
// LANES, floats in a `vec`.
// A `wide` serves work that is the same for every element, a `vec` work that walks down a column.

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define INLINE static inline __attribute__((always_inline))
#define NO_UNROLL _Pragma("nounroll")

constant int LANE_NUMBERS[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

typedef JOIN(float, WIDE) wide;
typedef JOIN(int, WIDE) wide_int;
typedef JOIN(uint, WIDE) wide_uint;

#if GPU
#define ROUTINE INLINE
#define UNROLL _Pragma("unroll")
#define WIDE_LANES ((int4)(0, 1, 2, 3))
#define UNROLL_LOADS _Pragma("unroll 8")  // keeps several loads in flight
#define UNROLL_FOURS _Pragma("unroll 4")
#define UNROLL_PAIRS _Pragma("unroll 2")
typedef float vec;
#define VEC_LANES 0.0f
#define vec_from(lanes) (lanes)[0]
#define vec_to(x, lanes) (lanes)[0] = (x)
#else
#define ROUTINE static __attribute__((noinline))  // keeps the build short and the registers apart
#define UNROLL _Pragma("clang loop unroll(full)")  // with a plain `unroll`, PoCL keeps a tile's sums in memory
#define WIDE_LANES JOIN(vload, WIDE)(0, LANE_NUMBERS)
#define UNROLL_LOADS _Pragma("nounroll")
#define UNROLL_FOURS _Pragma("nounroll")
#define UNROLL_PAIRS _Pragma("nounroll")
typedef wide vec;
#define VEC_LANES JOIN(convert_float, WIDE)(WIDE_LANES)
#define vec_from(lanes) JOIN(vload, WIDE)(0, lanes)
#define vec_to(x, lanes) JOIN(vstore, WIDE)(x, 0, lanes)
#endif

#define OPERATION INLINE void

typedef int Choice;  // one of an enum

#if REAL_GPU
#define KERNEL(group) kernel __attribute__((reqd_work_group_size(group, 1, 1))) void
#else  // without the hint, a CPU's compiler spends most of its time vectorising across work-items too
#define KERNEL(group) kernel __attribute__((reqd_work_group_size(group, 1, 1), vec_type_hint(wide))) void
#endif

// A matrix whose rows are aligned for `wide`. The floats between `length` and `stride` may hold anything, NaN too:
// whatever sums along a row must mask them. An optional tensor that is absent has no rows.
typedef struct {
    global float *memory;
    int start, rows, length, stride;
    bool adds;  // of a Sum: it already holds a part of its total
#if NVIDIA
    bool is_local;
    local float *local_memory;
#endif
} Tensor;

#define ABSENT ((Tensor){0})

typedef Tensor In;
typedef Tensor Out;
typedef Tensor Sum;  // written with `deposit`

typedef struct {
    int worker, size;
    int member, members;  // this team's place among those of its work-group, whose slots are neighbours
    int joint_worker;     // `worker`, among all those teams
    int slot_size;
    uint key;  // of this sample's random streams
    global const float *sample, *series;
    global float *result;
#if NVIDIA
    local float *local_memory;  // for one tensor at a time
    local float *unread;        // somewhere to copy to
#endif
} Team;

#if GPU  // 64-bit sums are slow there
#define AT(t, row, at) ((t).memory[(uint)((t).start + (row) * (t).stride + (at))])
#else
#define AT(t, row, at) (((t).memory + (t).start + (long)(row) * (t).stride)[at])
#endif
#define WIDE_AT(t, row, at) (*(global wide *)&AT(t, row, at))
#define VEC_AT(t, row, at) (*(global vec *)&AT(t, row, at))

// The first of `count` jobs that falls to this worker. A few jobs move the workers' numbers on by whole warps, so that
// the next operation starts on idle ones. Every worker must call it.
INLINE uint take_turn(Team *team, uint count) {
    int first = team->worker, taken = (count + 31) & ~31;
    if (taken < team->size) team->worker += first < taken ? team->size - taken : -taken;
    return first;
}

// Shares out rows × positions among the team, `step` positions at a time.
#if GPU
#define FOR_EACH(team, row, rows, at, length, step)                                                        \
    for (uint _across = ((length) + (step)-1) / (step), _all = (rows)*_across, _i = take_turn(team, _all); \
         _i < _all; _i += (team)->size)                                                                    \
        for (int row = _i / _across, at = (_i - row * _across) * (step), _once = 1; _once; _once = 0)
#else
#define FOR_EACH(team, row, rows, at, length, step) \
    for (int row = 0; row < (rows); row++)          \
        for (int at = 0; at < (length); at += (step))
#endif

// All the teams of a work-group as one, for a sum over their samples. `part_again` ends it.
INLINE Team joined(Team *team) {
    Team all = *team;
    all.worker = team->joint_worker, all.size *= team->members;
    return all;
}

INLINE void part_again(Team *team, Team all) { team->joint_worker = all.worker; }

// x as it lies in the slot of the work-group's first team.
INLINE Tensor in_first_slot(Team *team, Tensor x) { return x.start -= team->member * team->slot_size, x; }

INLINE void deposit(Sum t, int row, int at, wide x) { WIDE_AT(t, row, at) = t.adds ? WIDE_AT(t, row, at) + x : x; }
INLINE void deposit_vec(Sum t, int row, int at, vec x) { VEC_AT(t, row, at) = t.adds ? VEC_AT(t, row, at) + x : x; }
INLINE void deposit_one(Sum t, int row, int at, float x) { AT(t, row, at) = t.adds ? AT(t, row, at) + x : x; }

// x with its lanes at or past `length` set to zero.
INLINE wide within(wide x, int at, int length) { return WIDE_LANES + at < length ? x : (wide)0; }

// Unlike fmax, these are one instruction on a CPU, and they pass on a NaN in x.
#define AT_LEAST(x, floor) ((x) < (floor) ? (floor) : (x))
#define AT_MOST(x, ceiling) ((x) > (ceiling) ? (ceiling) : (x))

// 2^x, for x up to 127, log2 x and 1 / x. A GPU's native forms are good to a few ulp; a CPU's only to 1e-4.
#if NVIDIA  // the native forms spend three more instructions on denormals
#define APPROXIMATE(name, instruction)                               \
    INLINE float __attribute__((overloadable)) name(float x) {       \
        __asm__(instruction ".f32 %0, %0;" : "+f"(x));               \
        return x;                                                    \
    }                                                                \
    INLINE float4 __attribute__((overloadable)) name(float4 x) {     \
        return (float4)(name(x.x), name(x.y), name(x.z), name(x.w)); \
    }
APPROXIMATE(power2, "ex2.approx.ftz")
APPROXIMATE(logarithm2, "lg2.approx.ftz")
APPROXIMATE(reciprocal, "rcp.approx.ftz")
APPROXIMATE(quick_tanh, "tanh.approx")
#elif REAL_GPU
#define power2 native_exp2
#define logarithm2 native_log2
#define reciprocal native_recip
#else
#define logarithm2 log2
#define reciprocal(x) (1 / (x))
#endif
#if GPU && !REAL_GPU
#define power2 exp2
#elif !GPU
// In place. Their steps alternate, so that none waits for the one before it.
INLINE void powers_of_2(wide *x, const int count) {
    const float rounder = 0x1.8p23f + 127;  // adding it leaves round(x), biased as an exponent, in the low bits
    const float terms[] = {9.6715129e-3f, 5.5507337e-2f, 0.24022242f, 0.69314698f, 1};
    wide rounded[4], fraction[4];
    UNROLL for (int i = 0; i < count; i++) x[i] = AT_LEAST(x[i], (wide)-126), rounded[i] = x[i] + rounder;
    UNROLL for (int i = 0; i < count; i++) fraction[i] = x[i] - (rounded[i] - rounder), x[i] = 1.3264727e-3f;
    UNROLL for (int term = 0; term < 5; term++)
        UNROLL for (int i = 0; i < count; i++) x[i] = x[i] * fraction[i] + terms[term];
    UNROLL for (int i = 0; i < count; i++) x[i] *= JOIN(as_float, WIDE)(JOIN(as_int, WIDE)(rounded[i]) << 23);
}

INLINE wide power2(wide x) { return powers_of_2(&x, 1), x; }
#endif
