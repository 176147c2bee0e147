// Activations, followed by dropout. The forward pass keeps the slope, so the backward pass is one product.

enum { IDENTITY = -1, GELU, LEAKY_RELU, ELU, TANH, SIGMOID, SOFTPLUS };  // as in graph.ACTIVATIONS

INLINE wide sigmoid(wide x) {
    wide power = -M_LOG2E_F * x;
    return reciprocal(1 + power2(AT_MOST(power, (wide)100)));
}

// GELU's tanh form equals y = x s, with s = sigmoid(GELU_LINEAR x + GELU_CUBIC x³).
#define GELU_LINEAR 1.5957691f
#define GELU_CUBIC (0.044715f * GELU_LINEAR)

INLINE wide gelu_slope(wide square, wide s, wide y) {
    return s + (y - y * s) * (GELU_LINEAR + 3 * GELU_CUBIC * square);
}

INLINE wide activation(int kind, wide x, wide *slope) {
    if (kind == IDENTITY) return *slope = 1, x;
    if (kind == LEAKY_RELU) {
        *slope = x > 0 ? (wide)1 : (wide)0.01f;
        return x * *slope;
    }
    if (kind == ELU) {
        *slope = power2(M_LOG2E_F * AT_MOST(x, (wide)0));
        return x > 0 ? x : *slope - 1;
    }
    if (kind == GELU) {
        wide square = x * x, s = sigmoid(x * (GELU_LINEAR + GELU_CUBIC * square)), y = x * s;
        return *slope = gelu_slope(square, s, y), y;
    }
    wide s = sigmoid(kind == TANH ? 2 * x : x), bell = s - s * s;
    if (kind == TANH) return *slope = 4 * bell, 2 * s - 1;
    if (kind == SIGMOID) return *slope = bell, s;
    return *slope = s, AT_LEAST(x, (wide)0) - M_LN2_F * logarithm2(x > 0 ? s : 1 - s);
}

OPERATION activate(Team *team, In x, Out y, Out slopes, Choice kind, uint stream, uint threshold) {
    Dropout dropout = open_dropout(team, stream, threshold);
    FOR_EACH(team, row, x.rows, at, x.length, WIDE) {
        wide slope, value = activation(kind, WIDE_AT(x, row, at), &slope), factor = kept(dropout, row, at, x.length);
        WIDE_AT(y, row, at) = value * factor;
        if (slopes.rows) WIDE_AT(slopes, row, at) = slope * factor;
    }
}

OPERATION activate_backward(Team *team, In dy, In slopes, Sum dx) {
    FOR_EACH(team, row, dy.rows, at, dy.length, WIDE)
        deposit(dx, row, at, WIDE_AT(dy, row, at) * WIDE_AT(slopes, row, at));
}
