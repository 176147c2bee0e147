// The optimiser, over the flat block of weights: sum the slots' gradients, clip their norm, and step.
// `roles` is 0 on the padding between rows, 1 on a weight, and 2 on a weight that decays.
// A work-item takes `run` neighbouring vectors.
// Defines: SMALL_GROUP, work-items in a work-group. So many `sharers` of them share the slots of one vector.

// Sums the values of the work-items whose numbers differ by multiples of `apart`.
INLINE wide group_sum(local wide *shares, wide value, int apart) {
#if GPU
    int id = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    shares[id] = value;
    for (int step = SMALL_GROUP / 2; step >= apart; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < step) shares[id] += shares[id + step];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return shares[id % apart];
#else
    return value;
#endif
}

// Only every `apart`-th slot holds a gradient, where several samples' were made together.
KERNEL(SMALL_GROUP) sum_gradients(
    global const wide *memory, int shared, int slot_size, int slots, global const uchar *apart, int sharers, int size,
    int run, global const wide *roles, global wide *gradient, global float *squares, global uint *clock) {
    local wide shares[SMALL_GROUP];
    int id = get_local_id(0), vectors = SMALL_GROUP / sharers;
    int sharer = id / vectors, first = (get_group_id(0) * vectors + id % vectors) * run;
    wide square = 0;
    for (int n = 0; n < run; n++) {
        int i = first + n, step = i < size ? apart[i] : 1, end = i < size ? (slots + step - 1) / step : 0;
        wide sum = 0;
        UNROLL_LOADS for (int s = sharer; s < end; s += sharers)
            sum += memory[(shared + s * step * slot_size) / WIDE + i];
        sum = group_sum(shares, sum, vectors);
        if (sharer || i >= size) continue;
        gradient[i] = sum = roles[i] > 0 ? sum : (wide)0;
        square += sum * sum;
    }
    square = group_sum(shares, square, 1);
    if (get_local_id(0) == 0) squares[get_group_id(0)] = lane_sum(square);
    if (get_global_id(0) == 0) clock[0]++, clock[1]++;  // no other work-item of this launch reads it
}

KERNEL(SMALL_GROUP) adamw(
    global wide *weights, global wide *first_moment, global wide *second_moment, int sharers, int size, int run,
    global const wide *roles, global const wide *gradient, global const float *squares, global const uint *clock,
    global const float *rates, float decay, float clip, float forget1, float forget2, float epsilon) {
    local wide shares[SMALL_GROUP];
    float square = 0;
    UNROLL_LOADS for (int i = get_local_id(0); i < get_num_groups(0) * sharers; i += SMALL_GROUP) square += squares[i];
    float norm = sqrt(group_sum(shares, square, 1).s0), clipping = clip / AT_LEAST(norm, clip);
    float rate = rates[clock[1] - 1];
    float unbias1 = -1 / expm1(clock[0] * log1p(-forget1)), unbias2 = -1 / expm1(clock[0] * log1p(-forget2));
    int first = get_global_id(0) * run;
    for (int i = first; i < min(first + run, size); i++) {
        wide g = gradient[i] * clipping;
        wide mean = first_moment[i] += forget1 * (g - first_moment[i]);
        wide power = second_moment[i] += forget2 * (g * g - second_moment[i]);
        wide direction = mean * unbias1 / (sqrt(power * unbias2) + epsilon);
        weights[i] -= rate * (direction + (roles[i] > 1 ? decay * weights[i] : (wide)0));
    }
}
