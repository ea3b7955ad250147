// s = ReLU(W3 [left; right] + b3);  inner = ReLU(W2 * s + b2);  y = ReLU(s + W1 * inner + b1).
//
// Every word has its own six tensors. A piece takes a few examples of one word through the whole
// module, so that its maps and weights stay in the cache.
//
// left and right are [batch, height, width, channels], and right may be null. The module is applied
// to them `rounds` times, each time with other words, and y[round] has their shape. `order` lists
// the numbers round * batch + example, sorted by word. s and inner are stored in that order.
#include "join.h"
#include "threads.h"
#include "winograd.h"

enum { W3, B3, W2, B2, W1, B1, TENSORS };

typedef struct {
    long word;
    long first, count; // its stretch of `order`
    long spare;        // -1 for a word's first piece; else its row in the spare gradients
} Piece;

// How many values of a tensor belong to one word.
static long size_of(long tensor, long channels) {
    return channels * (tensor == W3                   ? 2 * channels
                       : tensor == W2 || tensor == W1 ? 9 * channels
                                                      : 1);
}

static void rows_of(real *const *tables, long row, long channels, real **rows) {
    FOR(t, TENSORS) rows[t] = tables[t] + row * size_of(t, channels);
}

void residual_forward(long batch, long height, long width, long channels, long piece_count,
                      const Piece *pieces, const long *order, const real *left, const real *right,
                      real *const *tables, real *s, real *inner, real *const *y) {
    Conv conv = {height, width, channels, channels};
    Join join = {height * width, channels, channels};
    long map = join.cells * channels, stride = tiles_size(conv);
    SHARE(index, piece_count) {
        Piece piece = pieces[index];
        real *u = scratch(points_size(conv)), *tiles = scratch(piece.count * stride), *w[TENSORS];
        rows_of(tables, piece.word, channels, w);
        FOR(e, piece.count) {
            long own = (piece.first + e) * map, given = order[piece.first + e] % batch * map;
            join_cells(join, left + given, right ? right + given : NULL, w[W3], w[B3], 0, s + own);
            tiles_from_input(conv, s + own, tiles + e * stride);
        }
        transform_weights(conv, w[W2], u);
        multiply_tiles(conv, piece.count, tiles, u);
        FOR(e, piece.count) {
            long own = (piece.first + e) * map;
            output_from_tiles(conv, tiles + e * stride, w[B2], NULL, true, inner + own);
            tiles_from_input(conv, inner + own, tiles + e * stride);
        }
        transform_weights(conv, w[W1], u);
        multiply_tiles(conv, piece.count, tiles, u);
        FOR(e, piece.count) {
            long own = (piece.first + e) * map, number = order[piece.first + e];
            real *out = y[number / batch] + number % batch * map;
            output_from_tiles(conv, tiles + e * stride, w[B1], s + own, true, out);
        }
    }
}

// d_left and d_right are [rounds, batch, ...], and end with the sum over rounds in round 0.
// The tables' gradients are added to d_tables, which is first cleared if `fresh` is set. A word's
// later pieces write to rows of `spares`, which are then added in order.
void residual_backward(long batch, long height, long width, long channels, long piece_count,
                       const Piece *pieces, const long *order, const real *left, const real *right,
                       real *const *tables, const real *s, const real *inner, real *const *y,
                       real *const *dy, long rounds, real *d_left, real *d_right, long words,
                       long fresh, real *const *d_tables, real *const *spares) {
    Conv conv = {height, width, channels, channels};
    Join join = {height * width, channels, channels};
    long cells = join.cells, map = cells * channels, stride = tiles_size(conv);
    SHARE(index, piece_count) {
        Piece piece = pieces[index];
        real *u = scratch(points_size(conv)), *du = scratch(points_size(conv));
        real *tiles = scratch(piece.count * stride), *dy_tiles = scratch(piece.count * stride);
        real *ds = scratch(piece.count * map), *d_inner = scratch(map), *w[TENSORS], *dw[TENSORS];
        bool is_spare = piece.spare >= 0;
        rows_of(tables, piece.word, channels, w);
        rows_of(is_spare ? spares : d_tables, is_spare ? piece.spare : piece.word, channels, dw);
        if (fresh || is_spare)
            FOR(t, TENSORS) clear(size_of(t, channels), dw[t]);

        FOR(e, piece.count) {
            long number = order[piece.first + e], round = number / batch, at = number % batch * map;
            relu_backward(cells, channels, y[round] + at, dy[round] + at, ds + e * map, dw[B1], 0);
            tiles_from_output_gradient(conv, ds + e * map, dy_tiles + e * stride);
            tiles_from_input(conv, inner + (piece.first + e) * map, tiles + e * stride);
        }
        transform_weights_transposed(conv, w[W1], u);
        multiply_tiles_backward(conv, piece.count, tiles, dy_tiles, u, du);
        add_weight_gradient(conv, du, dw[W1]);

        FOR(e, piece.count) {
            long own = (piece.first + e) * map;
            clear(map, d_inner);
            add_input_gradient(conv, tiles + e * stride, d_inner);
            relu_backward(cells, channels, inner + own, d_inner, d_inner, dw[B2], 0);
            tiles_from_output_gradient(conv, d_inner, dy_tiles + e * stride);
            tiles_from_input(conv, s + own, tiles + e * stride);
        }
        transform_weights_transposed(conv, w[W2], u);
        multiply_tiles_backward(conv, piece.count, tiles, dy_tiles, u, du);
        add_weight_gradient(conv, du, dw[W2]);

        real *w3_transposed = transpose_halves(join, right ? 2 : 1, w[W3]);
        FOR(e, piece.count) {
            long number = order[piece.first + e], given = number % batch * map;
            real *gradient = ds + e * map;
            add_input_gradient(conv, tiles + e * stride, gradient);
            relu_backward(cells, channels, s + (piece.first + e) * map, gradient, gradient, dw[B3],
                          0);
            join_cells_backward(join, left + given, right ? right + given : NULL, w3_transposed,
                                gradient, d_left + number * map,
                                right ? d_right + number * map : NULL, dw[W3]);
        }
    }
    SHARE(word, words) {
        bool is_used = false;
        real *dw[TENSORS], *more[TENSORS];
        rows_of(d_tables, word, channels, dw);
        FOR(index, piece_count)
            if (pieces[index].word == word) {
                is_used = true;
                if (pieces[index].spare < 0) continue;
                rows_of(spares, pieces[index].spare, channels, more);
                FOR(t, TENSORS) add(size_of(t, channels), more[t], dw[t]);
            }
        if (fresh && !is_used)
            FOR(t, TENSORS) clear(size_of(t, channels), dw[t]);
    }
    SHARE(e, rounds > 1 ? batch : 0)
        for (long round = 1; round < rounds; round++) {
            add(map, d_left + (round * batch + e) * map, d_left + e * map);
            if (right) add(map, d_right + (round * batch + e) * map, d_right + e * map);
        }
}
