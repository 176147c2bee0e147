// Plays a tape of recorded operations on each sample. One launch is a whole forward and backward pass.
//
// memory:  [ weights and constants | slot 0 | slot 1 | … ]
// A team owns a slot, which holds a sample's tensors and the weights' gradients summed over the team's samples.
//
// An instruction is WORDS int4: (the version of an operation, whether a barrier follows), then one for each argument.
// Shapes are arguments, so a version serves every instruction of its kind, and the program stays small. In mixed
// precision each version has its shapes compiled in.
// Defines: WORDS; GROUP, work-items in a work-group; PAIRED, if two of those share a compute unit;
// VERSIONS(apply), which gives `apply` each one's number and call; TEAM_FLOATS and GROUP_FLOATS, of local memory.
//
// An UNROLLED program is for one tape. Each instruction is a version of its own, with all but its floats compiled in.
// Defines: TAPE(apply), which gives `apply` each one's number and whether a barrier follows; SHARED and SLOT_SIZE;
// TEAM_SIZE, or 0 unless every launch has that size and plays the whole tape.

enum { OVERWRITE, ADD, ADD_AFTER_FIRST_SAMPLE };

typedef struct {
    global float *memory;
    int shared, start;  // offsets below `shared` are in no slot
    bool first_sample;
} Slot;

// A tensor's word is (offset, rows, length, stride × 4 + how it is written).
INLINE Tensor decode(int4 word, Slot slot) {
    bool adds = word.w & (slot.first_sample ? ADD : ADD | ADD_AFTER_FIRST_SAMPLE);
    return (Tensor){slot.memory, word.x + (word.x < slot.shared ? 0 : slot.start), word.y, word.z, word.w >> 2, adds};
}

// Where a version has the tensor's shape compiled in.
INLINE Tensor shaped(Tensor x, int rows, int length, int stride) {
    return x.rows = rows, x.length = length, x.stride = stride, x;
}

#if GPU && !UNROLLED
typedef local const int4 *Words;
#else
typedef global const int4 *Words;
#endif

#define DEFINE_VERSION(number, call) ROUTINE void version##number(Team *team, Words words, Slot slot) { call; }
VERSIONS(DEFINE_VERSION)

#if !UNROLLED
INLINE void execute(Team *team, Words words, Slot slot) {
#define CALL_VERSION(number, call) case number: version##number(team, words, slot); break;
    switch (words[0].x) { VERSIONS(CALL_VERSION) }
}
#endif

// Waits for the whole team. OpenCL cannot wait across work-groups, so the host ends the launch there instead.
// On NVIDIA's devices the groups, never more than run at once, count their arrivals up to a carry into the high half.
INLINE void meet(int team_size, volatile global uint *arrivals) {
#if GPU
    barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);  // the next sample overwrites `places`
#endif
#if NVIDIA
    if (team_size <= GROUP) return;
    if (get_local_id(0) == 0) {
        uint groups = team_size / GROUP;
        arrivals += 32 * ((uint)get_group_id(0) / groups);
        __asm__ volatile("fence.acq_rel.gpu;" ::: "memory");
        uint before = atomic_add(arrivals, (uint)get_group_id(0) % groups ? 1 : 0x10001 - groups);
        while ((*arrivals ^ before) >> 16 == 0) {}
        __asm__ volatile("fence.acq_rel.gpu;" ::: "memory");
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
#endif
}

#define PAGE 48  // instructions that a GPU holds in local memory

// What one launch does, as in launches.py.
typedef struct {
    int first, end;                // instructions
    int first_sample, end_sample;  // of `count`
    int count, slots, team_size;
    int part, parts;  // the team stands for this part of one that is `parts` times as large
} Piece;

// A team at one sample.
typedef struct {
    Team team;
    int slot_start;
    bool busy;  // an idle team only meets the others
} Place;

#if PAIRED  // a stated group size would overrule the build's limit on registers, which leaves room for a second group
#define PLAY_KERNEL kernel void
#else
#define PLAY_KERNEL KERNEL(GROUP)
#endif

#if NVIDIA
#define GIVE_LOCAL_MEMORY(team) \
    team.local_memory = local_memory + member * TEAM_FLOATS, team.unread = local_memory + GROUP_FLOATS
#else
#define GIVE_LOCAL_MEMORY(team)
#endif

// One instruction of `play`.
#define PERFORM(version, words)                                                   \
    {                                                                             \
        Team team = places[member].team;                                          \
        team.worker = worker, team.size = size, team.joint_worker = joint_worker; \
        team.slot_size = slot_size, team.series = series;                         \
        GIVE_LOCAL_MEMORY(team);                                                  \
        Slot own = {memory, shared, places[member].slot_start, done == 0};        \
        if (places[member].busy) version(&team, words, own);                      \
        worker = team.worker, joint_worker = team.joint_worker;                   \
    }

// The empty statement hides `worker` from the compiler, which would keep every address that it finds for later.
#define PERFORM_UNROLLED(number, meets)                 \
    case number:                                        \
        __asm__ volatile("" : "+r"(worker));            \
        PERFORM(version##number, tape + number * WORDS) \
        if (meets) meet(piece.team_size, arrivals);     \
        if (piece.end == number + 1) break;

// A team of work-items takes each slot. Several teams may share a work-group, or one may span several.
// `batches` is absent in inference. `clock` holds the steps taken in all, and the row of `batches` that is due.
PLAY_KERNEL play(
    Piece piece, global const int4 *tape, global float *memory, int shared, int slot_size, global uint *arrivals,
    global const float *samples, int sample_size, global const float *series, global float *results, int result_size,
    global const int *batches, global const uint *clock, uint seed) {
#if UNROLLED
    shared = SHARED, slot_size = SLOT_SIZE;
    if (TEAM_SIZE) piece.team_size = TEAM_SIZE, piece.first = piece.part = 0, piece.parts = 1;
#endif
    int member = (uint)get_local_id(0) / piece.team_size, size = piece.parts * piece.team_size;
#if GPU
    local Place places[GROUP / 32];  // in registers, they would crowd out the operations' numbers
#else
    Place places[1];
#endif
#if GPU && !UNROLLED
    local int4 page[PAGE * WORDS];
#endif
#if NVIDIA
    local float local_memory[GROUP_FLOATS + 1] __attribute__((aligned(8)));
#endif
    for (int done = piece.first_sample; done < piece.end_sample; done += piece.slots) {
        int slot = (uint)get_global_id(0) / piece.team_size, index = done + slot;
        int worker = (uint)get_global_id(0) % piece.team_size + piece.part * piece.team_size;
        int joint_worker = member * size + worker, working = min(piece.slots, piece.end_sample - done);
        if (get_local_id(0) == member * piece.team_size) {
            uint place = batches ? clock[1] * piece.count + index : index;
            Team team = {
                .member = member,
                .members = min(max(GROUP / piece.team_size, 1), working - (slot - member)),
                .key = random_bits(random_bits(seed, batches ? clock[0] + 1 : 0), batches ? index : 0),
                .sample = samples + (size_t)(batches && slot < working ? batches[place] : place) * sample_size,
                .result = results + (size_t)place * result_size,
            };
            places[member] = (Place){team, slot * slot_size, slot < working};
        }
#if UNROLLED
        barrier(CLK_LOCAL_MEM_FENCE);
        switch (piece.first) { TAPE(PERFORM_UNROLLED) }
#else
        for (int next = piece.first; next < piece.end; next++) {
#if GPU
            int line = (next - piece.first) % PAGE, due = min(PAGE, piece.end - next) * WORDS;
            if (line == 0) {
                barrier(CLK_LOCAL_MEM_FENCE);
                _Pragma("nounroll") for (int i = get_local_id(0); i < due; i += GROUP) page[i] = tape[next * WORDS + i];
                barrier(CLK_LOCAL_MEM_FENCE);
            }
            Words words = page + line * WORDS;
#else
            Words words = tape + next * WORDS;
#endif
            PERFORM(execute, words)
            if (words[0].y && (next + 1 < piece.end || done + piece.slots < piece.end_sample))
                meet(piece.team_size, arrivals);
        }
#endif
    }
#if NVIDIA
    __asm__ volatile("cp.async.wait_all;");  // those into `unread`
#endif
}
