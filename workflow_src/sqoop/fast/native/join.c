// s = ReLU([left; right] w + bias): the 1x1 convolution that opens a module or a FiLM block.
#include "join.h"

#include "product.h"
#include "threads.h"

enum { ROWS = 48 }; // cells that are taken at once, so that they stay in the fastest cache

void join_cells(Join join, const real *left, const real *right, const real *w, const real *bias,
                long bias_stride, real *s) {
    long inputs = join.inputs, outputs = join.outputs;
    for (long first = 0; first < join.cells; first += ROWS) {
        long rows = min(ROWS, join.cells - first);
        Matrix some = matrix(s + first * outputs, outputs);
        FOR(half, right ? 2 : 1) {
            const real *x = (half ? right : left) + first * inputs;
            multiply(rows, outputs, inputs, matrix(x, inputs),
                     matrix(w + half * inputs * outputs, outputs), some, half ? ADD : SET);
        }
        FOR(r, rows)
            FOR_VECTORS(c, outputs) {
                real *at = some.at + r * outputs + c;
                VEC(at) = relu(VEC(at) + VEC(bias + (first + r) * bias_stride + c));
            }
    }
}

real *transpose_halves(Join join, long halves, const real *w) {
    long size = join.inputs * join.outputs;
    real *transposed = scratch(halves * size);
    FOR(half, halves) {
        Matrix to = matrix(transposed + half * size, join.inputs);
        transpose(join.inputs, join.outputs, matrix(w + half * size, join.outputs), to);
    }
    return transposed;
}

void join_cells_backward(Join join, const real *left, const real *right, const real *w_transposed,
                         const real *gradient, real *d_left, real *d_right, real *dw) {
    long inputs = join.inputs, outputs = join.outputs, size = inputs * outputs;
    FOR(half, right ? 2 : 1)
        for (long first = 0; first < join.cells; first += ROWS) {
            long rows = min(ROWS, join.cells - first);
            Matrix x = matrix((half ? right : left) + first * inputs, inputs);
            Matrix dx = matrix((half ? d_right : d_left) + first * inputs, inputs);
            Matrix some = matrix(gradient + first * outputs, outputs);
            multiply(rows, inputs, outputs, some, matrix(w_transposed + half * size, inputs), dx,
                     SET);
            multiply_transposed(inputs, outputs, rows, x, some, matrix(dw + half * size, outputs),
                                ADD);
        }
}

void relu_backward(long cells, long channels, const real *y, const real *dy, real *dz, real *d_bias,
                   long bias_stride) {
    FOR(r, cells)
        FOR_VECTORS(c, channels) {
            long at = r * channels + c;
            vec passed = y ? zero_unless(VEC(y + at) > 0, VEC(dy + at)) : VEC(dy + at);
            VEC(dz + at) = passed;
            VEC(d_bias + r * bias_stride + c) += passed;
        }
}

// The layer on a whole batch. Arrays are as in join.h, with the examples first.
void join_forward(long batch, long cells, long inputs, long outputs, const real *left,
                  const real *right, const real *w, const real *bias, long bias_stride, real *s) {
    Join join = {cells, inputs, outputs};
    SHARE(e, batch) {
        long at = e * cells * inputs;
        join_cells(join, left + at, right ? right + at : NULL, w, bias, bias_stride,
                   s + e * cells * outputs);
    }
}

// `d_both` gets dw and then d_bias, which have `size` values together. `parts` is [pieces, size].
void join_backward(long batch, long cells, long inputs, long outputs, const real *left,
                   const real *right, const real *w, long bias_stride, const real *s,
                   const real *ds, real *d_left, real *d_right, long pieces, long size, real *parts,
                   real *d_both) {
    Join join = {cells, inputs, outputs};
    long halves = right ? 2 : 1;
    SHARE(piece, pieces) {
        real *dw = parts + piece * size, *d_bias = dw + halves * inputs * outputs;
        real *w_transposed = transpose_halves(join, halves, w),
             *gradient = scratch(cells * outputs);
        clear(size, dw);
        for (long e = piece * batch / pieces; e < (piece + 1) * batch / pieces; e++) {
            long in = e * cells * inputs, out = e * cells * outputs;
            relu_backward(cells, outputs, s + out, ds + out, gradient, d_bias, bias_stride);
            join_cells_backward(join, left + in, right ? right + in : NULL, w_transposed, gradient,
                                d_left + in, right ? d_right + in : NULL, dw);
        }
    }
    share_sum(pieces, size, parts, d_both);
}
