// The pooling classifier's wide map z = x w, which is never stored: its peaks and its statistics.
//
// x is [batch, cells, inputs], and z has `wide` channels. The mean and variance of z follow from
// the mean and covariance of x, and only the cell that holds a peak gets that peak's gradient.
#include <math.h>

#include "product.h"
#include "threads.h"

enum { ROWS = 48, COLUMNS = 64 };

// peaks[e, o] = the largest z[e, cell, o], and winners[e, o] = the first cell that has it.
// w is [wide, inputs], and `panels` is room for its transpose.
void peaks_forward(long batch, long cells, long inputs, long wide, const real *x, const real *w,
                   real *panels, real *peaks, real *winners) {
    SHARE(panel, ceil_div(wide, COLUMNS)) {
        long at = panel * COLUMNS * inputs, columns = min(COLUMNS, wide - panel * COLUMNS);
        transpose(columns, inputs, matrix(w + at, inputs), matrix(panels + at, columns));
    }
    SHARE(e, batch) {
        real *z = scratch(ROWS * COLUMNS), *best = peaks + e * wide, *where = winners + e * wide;
        FOR(o, wide) best[o] = -INFINITY, where[o] = 0;
        for (long left = 0; left < wide; left += COLUMNS)
            for (long first = 0; first < cells; first += ROWS) {
                long columns = min(COLUMNS, wide - left), rows = min(ROWS, cells - first);
                multiply(rows, columns, inputs, matrix(x + (e * cells + first) * inputs, inputs),
                         matrix(panels + left * inputs, columns), matrix(z, COLUMNS), SET);
                FOR_VECTORS(c, columns) {
                    vec top = VEC(best + left + c), winner = VEC(where + left + c);
                    vec cell = (vec){0} + (real)first;
                    FOR(r, rows) {
                        vec value = VEC(z + r * COLUMNS + c);
                        winner = choose(value > top, cell, winner);
                        // Written lane by lane, this compiles to one instruction.
                        FOR_UNROLLED(i, LANES) top[i] = top[i] > value[i] ? top[i] : value[i];
                        cell += 1;
                    }
                    VEC(best + left + c) = top;
                    VEC(where + left + c) = winner;
                }
            }
    }
}

static void subtract_mean(long rows, long inputs, const real *x, const real *mean, real *centred) {
    FOR(r, rows)
        FOR_VECTORS(c, inputs)
            VEC(centred + r * inputs + c) = VEC(x + r * inputs + c) - VEC(mean + c);
}

// The mean [inputs] and the sums of products about it [inputs, inputs] of x as [rows, inputs].
// `parts` is room for [pieces, inputs, inputs].
void moments(long rows, long inputs, const real *x, long pieces, real *parts, real *mean,
             real *products) {
    SHARE(piece, pieces) {
        real *sum = parts + piece * inputs, *some = scratch(inputs), share = (real)1 / rows;
        long end = (piece + 1) * rows / pieces;
        clear(inputs, sum);
        for (long first = piece * rows / pieces; first < end; first += ROWS) {
            clear(inputs, some);
            FOR(r, min(ROWS, end - first)) add(inputs, x + (first + r) * inputs, some);
            FOR_VECTORS(c, inputs) VEC(sum + c) += share * VEC(some + c);
        }
    }
    share_sum(pieces, inputs, parts, mean);
    SHARE(piece, pieces) {
        Matrix sum = matrix(parts + piece * inputs * inputs, inputs);
        Matrix centred = matrix(scratch(ROWS * inputs), inputs);
        long end = (piece + 1) * rows / pieces;
        clear(inputs * inputs, sum.at);
        for (long first = piece * rows / pieces; first < end; first += ROWS) {
            long length = min(ROWS, end - first);
            subtract_mean(length, inputs, x + first * inputs, mean, centred.at);
            multiply_transposed(inputs, inputs, length, centred, centred, sum, ADD);
        }
    }
    share_sum(pieces, inputs * inputs, parts, products);
}

// dx = (x - mean) slope + shift, which is the gradient through the statistics, plus what each peak
// gives its cell. `slope` is [inputs, inputs]. dw [wide, inputs] gets the gradient through the
// peaks. `parts` is room for a dw from each piece.
void peaks_backward(long batch, long cells, long inputs, long wide, const real *x, const real *w,
                    const real *winners, const real *d_peaks, const real *mean, const real *slope,
                    const real *shift, long pieces, real *parts, real *dx, real *dw) {
    SHARE(piece, pieces) {
        real *own_dw = parts + piece * wide * inputs, *centred = scratch(ROWS * inputs);
        clear(wide * inputs, own_dw);
        for (long e = piece * batch / pieces; e < (piece + 1) * batch / pieces; e++) {
            for (long first = e * cells; first < (e + 1) * cells; first += ROWS) {
                long rows = min(ROWS, (e + 1) * cells - first);
                subtract_mean(rows, inputs, x + first * inputs, mean, centred);
                FOR(r, rows) copy(inputs, shift, dx + (first + r) * inputs);
                multiply(rows, inputs, inputs, matrix(centred, inputs), matrix(slope, inputs),
                         matrix(dx + first * inputs, inputs), ADD);
            }
            FOR(o, wide) {
                long at = (e * cells + (long)winners[e * wide + o]) * inputs;
                real gradient = d_peaks[e * wide + o];
                FOR_VECTORS(c, inputs) {
                    VEC(dx + at + c) += gradient * VEC(w + o * inputs + c);
                    VEC(own_dw + o * inputs + c) += gradient * VEC(x + at + c);
                }
            }
        }
    }
    share_sum(pieces, wide * inputs, parts, dw);
}
