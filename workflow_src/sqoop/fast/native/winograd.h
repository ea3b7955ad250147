// The steps of a padded 3x3 convolution by Winograd's F(4x4, 3x3), each on one thread.
//
// For each 4x4 tile y of the output and the 6x6 tile x of the input around it,
//
//     y = A' [(G w G') . (B' x B)] A,    where ' transposes and . multiplies point by point.
//
// Over channels, each of the 36 points is one matrix product, so a tile costs 36 products in place
// of 144. The backward pass applies the transpose of each of the three maps A, B and G.
#pragma once
#include "vectors.h"

// Maps are [height, width, channels] and weights [3, 3, inputs, outputs]. Both numbers of channels
// are multiples of LANES.
typedef struct {
    long height, width, inputs, outputs;
} Conv;

// How many values the tiles of one map take, and how many the transformed weights take.
long tiles_size(Conv conv);
long points_size(Conv conv);

// Forward: u = G w G', tiles = B' x B, tiles = tiles u, and y = A' tiles A + bias + skip.
// `bias` and `skip` may be null. `multiply_tiles` takes the tiles of several maps, end to end.
void transform_weights(Conv conv, const real *w, real *u);
void tiles_from_input(Conv conv, const real *x, real *tiles);
void multiply_tiles(Conv conv, long maps, real *tiles, const real *u);
void output_from_tiles(Conv conv, const real *tiles, const real *bias, const real *skip,
                       bool rectify, real *y);

// Backward: from the tiles of x and of dy, `multiply_tiles_backward` sets du, the gradient of u,
// and replaces the tiles of x by their gradient. The last two steps add to dx and dw.
void transform_weights_transposed(Conv conv, const real *w, real *u_transposed);
void tiles_from_output_gradient(Conv conv, const real *dy, real *dy_tiles);
void multiply_tiles_backward(Conv conv, long maps, real *tiles, const real *dy_tiles,
                             const real *u_transposed, real *du);
void add_input_gradient(Conv conv, const real *tiles, real *dx);
void add_weight_gradient(Conv conv, const real *du, real *dw);
