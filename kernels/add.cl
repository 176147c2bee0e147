// y = x + dropout(branch)

OPERATION add(Team *team, In x, In branch, Out y, uint stream, uint threshold) {
    Dropout dropout = open_dropout(team, stream, threshold);
    FOR_EACH(team, row, y.rows, at, y.length, WIDE)
        WIDE_AT(y, row, at) = WIDE_AT(x, row, at) + WIDE_AT(branch, row, at) * kept(dropout, row, at, y.length);
}

OPERATION add_backward(Team *team, In dy, Sum dx, Sum dbranch, uint stream, uint threshold) {
    Dropout dropout = open_dropout(team, stream, threshold);
    FOR_EACH(team, row, dy.rows, at, dy.length, WIDE) {
        wide gradient = WIDE_AT(dy, row, at);
        deposit(dx, row, at, gradient);
        deposit(dbranch, row, at, gradient * kept(dropout, row, at, dy.length));
    }
}
