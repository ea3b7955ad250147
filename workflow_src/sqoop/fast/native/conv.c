// y = conv3x3(gate . x, w) + bias, and then a ReLU if `rectify` is set. All examples share w.
//
// x is [batch, height, width, inputs], gate [batch, inputs], w [3, 3, inputs, outputs], and bias
// [outputs]. The gate and the bias may be null. A piece is an equal share of the batch.
#include "join.h"
#include "threads.h"
#include "winograd.h"

// Example e of x with its gate applied, which takes `room` for one map if there is a gate.
static const real *gated(Conv conv, const real *x, const real *gate, long e, real *room) {
    long cells = conv.height * conv.width, inputs = conv.inputs;
    x += e * cells * inputs;
    if (!gate) return x;
    FOR(r, cells)
        FOR_VECTORS(c, inputs)
            VEC(room + r * inputs + c) = VEC(x + r * inputs + c) * VEC(gate + e * inputs + c);
    return room;
}

// Turn dx from the gradient of gate . x into that of x, and set d_gate, for one example.
static void gate_backward(Conv conv, const real *x, const real *gate, real *dx, real *d_gate) {
    clear(conv.inputs, d_gate);
    FOR(r, conv.height * conv.width)
        FOR_VECTORS(c, conv.inputs) {
            long at = r * conv.inputs + c;
            VEC(d_gate + c) += VEC(dx + at) * VEC(x + at);
            VEC(dx + at) *= VEC(gate + c);
        }
}

void conv_forward(long batch, long height, long width, long inputs, long outputs, long pieces,
                  const real *x, const real *gate, const real *w, const real *bias, long rectify,
                  real *y) {
    Conv conv = {height, width, inputs, outputs};
    long cells = height * width, stride = tiles_size(conv);
    real *u = NULL;
    SHARE(piece, pieces) {
        long first = piece * batch / pieces, count = (piece + 1) * batch / pieces - first;
        real *kept = scratch(points_size(conv)), *tiles = scratch(count * stride);
        real *room = scratch(cells * inputs);
        if (!u)
            transform_weights(conv, w, u = kept); // A thread's later pieces find it still there.
        FOR(e, count)
            tiles_from_input(conv, gated(conv, x, gate, first + e, room), tiles + e * stride);
        multiply_tiles(conv, count, tiles, u);
        FOR(e, count) {
            real *out = y + (first + e) * cells * outputs;
            output_from_tiles(conv, tiles + e * stride, bias, NULL, rectify, out);
        }
    }
}

// y is null if there was no ReLU. `d_both` gets dw and then d_bias, and `parts` has room for those
// two from every piece.
void conv_backward(long batch, long height, long width, long inputs, long outputs, long pieces,
                   const real *x, const real *gate, const real *w, const real *y, const real *dy,
                   real *dx, real *d_gate, real *parts, real *d_both) {
    Conv conv = {height, width, inputs, outputs};
    long cells = height * width, stride = tiles_size(conv), size = (9 * inputs + 1) * outputs;
    real *u_transposed = NULL;
    SHARE(piece, pieces) {
        long first = piece * batch / pieces, count = (piece + 1) * batch / pieces - first;
        real *kept = scratch(points_size(conv)), *du = scratch(points_size(conv));
        real *tiles = scratch(count * stride), *dy_tiles = scratch(count * stride);
        real *room = scratch(cells * max(inputs, outputs));
        real *dw = parts + piece * size, *d_bias = dw + 9 * inputs * outputs;
        if (!u_transposed) transform_weights_transposed(conv, w, u_transposed = kept);
        clear(size, dw);
        FOR(e, count) {
            long out = (first + e) * cells * outputs;
            relu_backward(cells, outputs, y ? y + out : NULL, dy + out, room, d_bias, 0);
            tiles_from_output_gradient(conv, room, dy_tiles + e * stride);
            tiles_from_input(conv, gated(conv, x, gate, first + e, room), tiles + e * stride);
        }
        multiply_tiles_backward(conv, count, tiles, dy_tiles, u_transposed, du);
        add_weight_gradient(conv, du, dw);
        FOR(e, count) {
            long in = (first + e) * cells * inputs, row = (first + e) * inputs;
            clear(cells * inputs, dx + in);
            add_input_gradient(conv, tiles + e * stride, dx + in);
            if (gate) gate_backward(conv, x + in, gate + row, dx + in, d_gate + row);
        }
    }
    share_sum(pieces, size, parts, d_both);
}
