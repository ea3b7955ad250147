// See winograd.h for the formula.
#include "winograd.h"

#include <math.h>

#include "product.h"
#include "threads.h"
#include "winograd_maps.h"

// A tile has 37 slots of channels. The input's points lie in slots 1 to 36 and the output's in 0 to
// 35, so each product overwrites the slot that the product before it has just brought into the
// cache.
INLINE long slot_size(Conv conv) { return max(conv.inputs, conv.outputs); }
INLINE long tile_size(Conv conv) { return 37 * slot_size(conv); }
INLINE long tile_count(Conv conv) { return ceil_div(conv.height, 4) * ceil_div(conv.width, 4); }
long tiles_size(Conv conv) { return tile_count(conv) * tile_size(conv); }

// The spare line keeps the 36 weight matrices from competing for the same places in the cache.
INLINE long point_size(Conv conv) { return conv.inputs * conv.outputs + CACHE_LINE; }
long points_size(Conv conv) { return 36 * point_size(conv); }

#define FOR_TILES(conv, tiles)                                                                     \
    for (long top = 0; top < conv.height; top += 4)                                                \
        for (long left = 0; left < conv.width; left += 4, tiles += tile_size(conv))

// While the vector of channels at `c` is worked on, fetch its share of the next tile, and of the
// rows of `map` that the next row of tiles adds. The CPU does not foresee accesses to so many
// places.
INLINE void fetch_ahead(Conv conv, const real *tile, const real *map, long channels, long top,
                        long left, long c) {
    const real *next_tile = tile + tile_size(conv) + 37 * c;
    const real *next_rows = map + ((top + 5) * conv.width + 4 * left) * channels + 16 * c;
    FOR_UNROLLED(i, ceil_div(37 * LANES, CACHE_LINE))
        __builtin_prefetch(next_tile + i * CACHE_LINE);
    FOR_UNROLLED(i, 16 * LANES / CACHE_LINE) __builtin_prefetch(next_rows + i * CACHE_LINE);
}

// The addresses of a square of a map's pixels. A pixel beyond the map's edge gets `outside`.
INLINE void locate(Conv conv, long top, long left, int side, const real *map, long channels,
                   real *outside, real **pixels) {
    FOR_UNROLLED(i, side)
        FOR_UNROLLED(j, side)
            pixels[i * side + j] = (real *)map + ((top + i) * conv.width + left + j) * channels;
    FOR_UNROLLED(i, side) {
        if (top + i < 0 || top + i >= conv.height)
            FOR_UNROLLED(j, side) pixels[i * side + j] = outside;
        if (left + i < 0 || left + i >= conv.width)
            FOR_UNROLLED(j, side) pixels[j * side + i] = outside;
    }
}

// Compile a transform twice: for the paper's 64 channels, known strides save many instructions.
#define FOR_ANY_WIDTH(transform, conv, ...)                                                        \
    if (conv.inputs == 64 && conv.outputs == 64)                                                   \
        transform((Conv){conv.height, conv.width, 64, 64}, __VA_ARGS__);                           \
    else transform(conv, __VA_ARGS__)

INLINE void map_weights(Conv conv, const real *w, real *u) {
    long size = conv.inputs * conv.outputs, point = point_size(conv);
    FOR_VECTORS(c, size)
        BOTH_AXES(weight_map, 3, 6, VEC(w + at * size + c), VEC(u + at * point + c) = result)
}

INLINE void map_weight_gradient(Conv conv, const real *du, real *dw) {
    long size = conv.inputs * conv.outputs, point = point_size(conv);
    FOR_VECTORS(c, size)
        BOTH_AXES(weight_map_transposed, 6, 3, VEC(du + at * point + c),
                  VEC(dw + at * size + c) += result)
}

INLINE void map_input(Conv conv, const real *x, real *tiles) {
    long slot = slot_size(conv);
    real zeros[conv.inputs], *pixels[36];
    clear(conv.inputs, zeros);
    FOR_TILES(conv, tiles) {
        locate(conv, top - 1, left - 1, 6, x, conv.inputs, zeros, pixels);
        FOR_VECTORS(c, conv.inputs) {
            fetch_ahead(conv, tiles, x, conv.inputs, top, left, c);
            BOTH_AXES(input_map, 6, 6, VEC(pixels[at] + c),
                      VEC(tiles + (at + 1) * slot + c) = result)
        }
    }
}

INLINE void map_input_gradient(Conv conv, const real *tiles, real *dx) {
    long slot = slot_size(conv);
    real discarded[conv.inputs], *pixels[36];
    clear(conv.inputs, discarded);
    FOR_TILES(conv, tiles) {
        locate(conv, top - 1, left - 1, 6, dx, conv.inputs, discarded, pixels);
        FOR_VECTORS(c, conv.inputs) {
            fetch_ahead(conv, tiles, dx, conv.inputs, top, left, c);
            BOTH_AXES(input_map_transposed, 6, 6, VEC(tiles + (at + 1) * slot + c),
                      VEC(pixels[at] + c) += result)
        }
    }
}

INLINE void map_output(Conv conv, const real *tiles, const real *bias, const real *skip,
                       bool rectify, real *y) {
    long slot = slot_size(conv);
    real discarded[conv.outputs], *pixels[16], *skipped[16];
    clear(conv.outputs, discarded);
    FOR_TILES(conv, tiles) {
        locate(conv, top, left, 4, y, conv.outputs, discarded, pixels);
        locate(conv, top, left, 4, skip ? skip : y, conv.outputs, discarded, skipped);
        FOR_VECTORS(c, conv.outputs) {
            vec shift = bias ? VEC(bias + c) : (vec){0};
            vec lowest = (vec){0} - (rectify ? 0 : INFINITY); // A value under this becomes zero.
            fetch_ahead(conv, tiles, y, conv.outputs, top, left, c);
            BOTH_AXES(output_map, 6, 4, VEC(tiles + at * slot + c), {
                result += shift;
                if (skip) result += VEC(skipped[at] + c);
                VEC(pixels[at] + c) = zero_unless(~(result < lowest), result);
            })
        }
    }
}

INLINE void map_output_gradient(Conv conv, const real *dy, real *tiles) {
    long slot = slot_size(conv);
    real zeros[conv.outputs], *pixels[16];
    clear(conv.outputs, zeros);
    FOR_TILES(conv, tiles) {
        locate(conv, top, left, 4, dy, conv.outputs, zeros, pixels);
        FOR_VECTORS(c, conv.outputs) {
            fetch_ahead(conv, tiles, dy, conv.outputs, top, left, c);
            BOTH_AXES(output_map_transposed, 4, 6, VEC(pixels[at] + c),
                      VEC(tiles + at * slot + c) = result)
        }
    }
}

void transform_weights(Conv conv, const real *w, real *u) {
    FOR_ANY_WIDTH(map_weights, conv, w, u);
}

void transform_weights_transposed(Conv conv, const real *w, real *u_transposed) {
    long size = conv.inputs * conv.outputs;
    real *taps = scratch(9 * size);
    FOR(tap, 9) {
        Matrix from = matrix(w + tap * size, conv.outputs);
        transpose(conv.inputs, conv.outputs, from, matrix(taps + tap * size, conv.inputs));
    }
    transform_weights(conv, taps, u_transposed);
}

void add_weight_gradient(Conv conv, const real *du, real *dw) {
    FOR_ANY_WIDTH(map_weight_gradient, conv, du, dw);
}

void tiles_from_input(Conv conv, const real *x, real *tiles) {
    FOR_ANY_WIDTH(map_input, conv, x, tiles);
}

void add_input_gradient(Conv conv, const real *tiles, real *dx) {
    FOR_ANY_WIDTH(map_input_gradient, conv, tiles, dx);
}

void output_from_tiles(Conv conv, const real *tiles, const real *bias, const real *skip,
                       bool rectify, real *y) {
    FOR_ANY_WIDTH(map_output, conv, tiles, bias, skip, rectify, y);
}

void tiles_from_output_gradient(Conv conv, const real *dy, real *dy_tiles) {
    FOR_ANY_WIDTH(map_output_gradient, conv, dy, dy_tiles);
}

// One slot of every tile, and one point of the weights, as matrices.
INLINE Matrix slots(Conv conv, const real *tiles, long slot) {
    return matrix(tiles + slot * slot_size(conv), tile_size(conv));
}
INLINE Matrix weights(Conv conv, const real *u, long point, long columns) {
    return matrix(u + point * point_size(conv), columns);
}

void multiply_tiles(Conv conv, long maps, real *tiles, const real *u) {
    long rows = maps * tile_count(conv), inputs = conv.inputs, outputs = conv.outputs;
    FOR(point, 36) {
        multiply(rows, outputs, inputs, slots(conv, tiles, point + 1),
                 weights(conv, u, point, outputs), slots(conv, tiles, point), SET);
    }
}

void multiply_tiles_backward(Conv conv, long maps, real *tiles, const real *dy_tiles,
                             const real *u_transposed, real *du) {
    long rows = maps * tile_count(conv), inputs = conv.inputs, outputs = conv.outputs;
    FOR(point, 36) {
        Matrix x = slots(conv, tiles, point + 1), dy = slots(conv, dy_tiles, point);
        Matrix u = weights(conv, u_transposed, point, inputs);
        multiply_transposed(inputs, outputs, rows, x, dy, weights(conv, du, point, outputs), SET);
        multiply(rows, inputs, outputs, dy, u, x, SET);
    }
}
