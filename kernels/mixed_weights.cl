// What a step in mixed precision does with the weights outside the tape: packing them, and finding their gradients.

#define STEPS_AHEAD 4  // that a stash is fetched early

// Copies the weights into their tiles, two to a word. `sources` are their places, and negated for the backward pass.
kernel void pack_weights(global uint *memory, int first, int count, global const int2 *sources) {
    int i = get_global_id(0);
    if (i >= count) return;
    uint2 from = abs(sources[i]);
    int way = any(sources[i] < 0) ? BACKWARD : FORWARD;
    memory[first + i] = rounded(as_float2((uint2)(memory[from.x], memory[from.y])), way);
}

// Features 2g and 2g + 1 of the 16 from `first`, at the pairs of positions t and t + 4. Past the end, the last block.
INLINE uint4 load_fragment(In stash, int strip, int first, int g, int t) {
    int at = min(8 * first + 64 * (g >> 2), stash.length - 64) + 8 * t + 2 * (g & 3);
    global const uint2 *words = (global const uint2 *)&AT(stash, strip, at);
    return (uint4)(words[0], words[16]);
}

// dW = dy xᵀ and dbias = dy 1 from the stashes of the team's members, into the first one's slot. Each warp makes one
// tile of 32 × 32.
OPERATION weight_gradient(Team *team, In dy, In x, Sum dw, Sum dbias) {
    int lane = team->worker & 31, g = lane >> 2, t = lane & 3, tile = team->worker >> 5;
    int across = (dw.length + 31) / 32, row = 32 * (tile / across), column = 32 * (tile % across);
    Tensor early = lane < 16 ? dy : x;  // each lane fetches 64 bytes of one
    early.start += min(8 * (lane < 16 ? row : column) + 16 * (lane & 15), early.length - 16);
    float4 even[2][2] = {0}, odd[2][2] = {0}, totals[2] = {0};  // of x's even and odd features
    int steps = team->members * dy.rows, strip = 0, early_strip = 0;
    _Pragma("nounroll") for (int step = -STEPS_AHEAD; step < steps; step++) {
        if (step + STEPS_AHEAD < steps) __asm__ volatile("prefetch.global.L2 [%0];" :: "l"(&AT(early, early_strip, 0)));
        if (++early_strip == dy.rows) early_strip = 0, early.start += team->slot_size;
        if (step < 0) continue;
        uint4 a[2], b[2];
        UNROLL for (int i = 0; i < 2; i++) {
            a[i] = load_fragment(dy, strip, row + 16 * i, g, t);
            b[i] = load_fragment(x, strip, column + 16 * i, g, t);
        }
        if (++strip == dy.rows) strip = 0, dy.start += team->slot_size, x.start += team->slot_size;
        UNROLL for (int i = 0; i < 2; i++) {
            totals[i] = outer_add(a[i], ONES, totals[i]);
            UNROLL for (int j = 0; j < 2; j++)
                even[i][j] = outer_add(a[i], b[j].even, even[i][j]), odd[i][j] = outer_add(a[i], b[j].odd, odd[i][j]);
        }
    }
    UNROLL for (int i = 0; i < 2; i++)
        UNROLL for (int second = 0; second < 2; second++) {
            int own = row + 16 * i + 2 * g + second;
            if (own < dbias.length && column + t == 0) deposit_one(dbias, 0, own, second ? totals[i].z : totals[i].x);
            UNROLL for (int j = 0, at = column + 4 * t; j < 2; j++, at += 16) {
                float4 sums = second ? (float4)(even[i][j].hi, odd[i][j].hi) : (float4)(even[i][j].lo, odd[i][j].lo);
                if (own < dw.rows && at < dw.length) deposit(dw, own, at, sums.xzyw);
            }
        }
}

// A warp for each of `tiles` (instruction, tile) and each `members` of the `samples` that lie in the slots.
// Outside `play` it takes fewer registers, so more warps wait for memory at once.
KERNEL(SMALL_GROUP) weight_gradients(
    int samples, int first_round, int members, global const int2 *tiles, int tile_count, global const int4 *tape,
    global float *memory, int shared, int slot_size) {
    int warp = get_global_id(0) / 32, first = warp / tile_count * members;
    if (first >= samples) return;
    int2 tile = tiles[warp % tile_count];
    global const int4 *words = tape + tile.x * WORDS;
    Slot slot = {memory, shared, first * slot_size, first_round};
    Team team = {32 * tile.y + get_local_id(0) % 32, .members = min(members, samples - first), .slot_size = slot_size};
    In dy = decode(words[1], slot), x = decode(words[2], slot);
    weight_gradient(&team, dy, x, decode(words[3], slot), decode(words[4], slot));
}
