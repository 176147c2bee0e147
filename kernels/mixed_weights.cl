// What a step in mixed precision does with the weights outside the tape: packing them, and finding the gradients
// that `weight_gradient_jointly` has not.

#define STEPS_AHEAD 4  // that a stash is fetched early

// Copies the weights into their tiles, two to a word. `sources` are their places, and negated for the backward pass.
kernel void pack_weights(global uint *memory, int first, int count, global const int2 *sources) {
    int i = get_global_id(0);
    if (i >= count) return;
    uint2 from = abs(sources[i]);
    int way = any(sources[i] < 0) ? BACKWARD : FORWARD;
    memory[first + i] = rounded(as_float2((uint2)(memory[from.x], memory[from.y])), way);
}

// dW = dy xᵀ and dbias = dy 1 from the stashes of the team's members, into the first one's slot. Each warp makes one
// tile of 32 × 32.
OPERATION weight_gradient(Team *team, In dy, In x, Sum dw, Sum dbias) {
    int lane = team->worker & 31;
    Tile tile = tile_of(dw, team->worker >> 5, 2);
    Tensor early = lane < 16 ? dy : x;  // each lane fetches 64 bytes of one
    early.start += min(8 * (lane < 16 ? tile.row : tile.column) + 16 * (lane & 15), early.length - 16);
    int steps = team->members * dy.rows, strip = 0, early_strip = 0;
    _Pragma("nounroll") for (int step = -STEPS_AHEAD; step < steps; step++) {
        if (step + STEPS_AHEAD < steps) __asm__ volatile("prefetch.global.L2 [%0];" :: "l"(&AT(early, early_strip, 0)));
        if (++early_strip == dy.rows) early_strip = 0, early.start += team->slot_size;
        if (step < 0) continue;
        TileOperands given = load_tile_operands(&tile, dy, x, strip_of(strip, lane), 2);
        if (++strip == dy.rows) strip = 0, dy.start += team->slot_size, x.start += team->slot_size;
        add_to_tile(&tile, given, 2);
    }
    deposit_tile(dw, dbias, &tile, lane, 2);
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
