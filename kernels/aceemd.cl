// ACEEMD's first intrinsic mode. aceformer/compute/reference/aceemd.py defines it.
//
// A sift is one series with one noise series added (even members) or subtracted (odd members):
//     sift = series * MEMBERS + member,   series = window * channels + channel.
// A work-item runs LANES sifts side by side. Its passes are those of sift_knots.cl if BY_KNOTS, or of sift_samples.cl.
//
// Defines: GROUP, the work-group size; MEMBERS, plus and minus together; MIN_EXTREMA, MAX_PASSES, SETTLED.

// The standard deviation of the steps between samples.
INLINE floats roughness(Row row, int n) {
    floats per_step = 1 / ALL(n - 1), rise = VALUE(row, n - 1) - VALUE(row, 0), squares = 0;
    for (int i = 1; i < n; i++) {
        floats deviation = fma(-rise, per_step, VALUE(row, i) - VALUE(row, i - 1));
        squares = fma(deviation, deviation, squares);
    }
    return sqrt(squares * per_step);
}

INLINE floats gather(global const float *source, const int *starts, int i) {
    float lanes[LANES];
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) lanes[lane] = source[starts[lane] + i];
    return load_lanes(lanes);
}

// x [series, n] and table [MEMBERS / 2, channels, n] -> modes [groups, n, GROUP * LANES]
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void sift(global const float *x, global const float *table, global floats *modes, global float *scratch,
          int series_count, int channels, int n, float noise) {
    size_t first_slot = get_group_id(0) * n * GROUP + get_local_id(0);
#if BY_KNOTS
    local float rows[CAPACITY * GROUP];
    Row row = rows + get_local_id(0);
#elif CAPACITY
    Sample row[CAPACITY];
#else
    Row row = (Row)scratch + first_slot;
#endif
    int x_starts[LANES], noise_starts[LANES];
    float signs[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        int id = get_global_id(0) * LANES + lane, member = id % MEMBERS;
        int series = min(id / MEMBERS, series_count - 1);  // spare lanes repeat the last series
        x_starts[lane] = series * n;
        noise_starts[lane] = (member / 2 * channels + series % channels) * n;
        signs[lane] = member % 2 ? -1 : 1;
    }
    floats sign = load_lanes(signs);

    for (int i = 0; i < n; i++) VALUE(row, i) = gather(x, x_starts, i);
    mask has_mode = mark_extrema(row, n).count >= MIN_EXTREMA;
    floats scale = sign * noise * roughness(row, n);
    for (int i = 0; i < n; i++) VALUE(row, i) = fma(scale, gather(table, noise_starts, i), VALUE(row, i));

    mask active = has_mode;
    for (int pass = 0; pass < MAX_PASSES && any_lane(active); pass++) {
        Extrema extrema = mark_extrema(row, n);
        active &= extrema.count >= MIN_EXTREMA;
        if (pass == 0) has_mode = active;
        active = subtract_mean(row, n, extrema, sign < 0, active);
    }
    for (int i = 0; i < n; i++) modes[first_slot + i * GROUP] = has_mode ? VALUE(row, i) : ALL(0);
}

// modes [groups, n, GROUP * LANES] -> mean [series, n]. A work-group takes a stretch of one series.
kernel void average(global const float *modes, global float *mean, int n) {
    int group = get_group_id(0), width = get_local_size(0), stretches = (n + width - 1) / width;
    int series = group / stretches, i = group % stretches * width + get_local_id(0);
    if (i >= n) return;
    const uint tile = GROUP * LANES;
    float sum = 0;
    for (uint member = 0; member < MEMBERS; member++) {
        uint id = series * MEMBERS + member;
        sum += modes[(id / tile * n + i) * tile + id % tile];
    }
    mean[series * n + i] = sum * (1.0f / MEMBERS);
}
