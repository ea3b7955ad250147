// s = ReLU([left; right] w + bias) for the cells of one example, on one thread.
#pragma once
#include "vectors.h"

// left and right are [cells, inputs], w is [2 inputs, outputs], and s is [cells, outputs].
// A null `right` stands for zeros, and the second half of w is then never touched.
typedef struct {
    long cells, inputs, outputs;
} Join;

// The bias has a row for each cell if `bias_stride` is `outputs`, and one for all if it is 0.
void join_cells(Join join, const real *left, const real *right, const real *w, const real *bias,
                long bias_stride, real *s);

// The halves of w as [outputs, inputs] matrices in scratch memory, for `join_cells_backward`.
real *transpose_halves(Join join, long halves, const real *w);

// Given the gradient before the ReLU, set d_left and d_right, and add to dw.
void join_cells_backward(Join join, const real *left, const real *right, const real *w_transposed,
                         const real *gradient, real *d_left, real *d_right, real *dw);

// The backward pass of y = ReLU(z + bias) on [cells, channels]: set dz, which may be dy itself, and
// add to d_bias. A null y means that there was no ReLU.
void relu_backward(long cells, long channels, const real *y, const real *dy, real *dz, real *d_bias,
                   long bias_stride);
