// Into and out of a sample's tensors.

OPERATION load_input(Team *team, Out y, int start) {
#if GPU  // four loads in flight
    FOR_EACH(team, row, y.rows, at, y.length, WIDE) {
        global const float *from = team->sample + start + row * y.length;
        int4 ats = min(at + WIDE_LANES, (int4)(y.length - 1));  // Oclgrind gets a scalar bound wrong
        WIDE_AT(y, row, at) = (wide)(from[ats.x], from[ats.y], from[ats.z], from[ats.w]);
    }
#else
    global const float *from = team->sample + start;
    if (y.length < WIDE) FOR_EACH(team, row, y.rows, at, y.length, 1) AT(y, row, at) = from[row * y.length + at];
    else FOR_EACH(team, row, y.rows, next, y.length, WIDE) {
        int at = min(next, y.length - WIDE);  // the last vector overlaps the one before, to end with the row
        vec_to(vec_from(from + row * y.length + at), &AT(y, row, at));
    }
#endif
}

OPERATION store_result(Team *team, In x) {
    FOR_EACH(team, row, x.rows, at, x.length, 1) team->result[row * x.length + at] = AT(x, row, at);
}

// The bars up to number `origin`, newest first, from a ring [ring, y.rows]. No later bar is ever read.
OPERATION load_history(Team *team, In origin, Out y, int ring) {
    int last = AT(origin, 0, 0), newest = last % ring;
    FOR_EACH(team, row, y.rows, age, y.length, 1) {
        int place = age <= newest ? newest - age : (last - age) % ring;
        AT(y, row, age) = age <= last ? team->series[place * y.rows + row] : 0;
    }
}

OPERATION fill(Team *team, Out y, float value) {
    FOR_EACH(team, row, y.rows, at, y.length, WIDE) WIDE_AT(y, row, at) = value;
}
