// y[p] = the largest of table[blocks[p, i]] over i, channel by channel.
//
// table is [rows, channels], blocks [count, size] and y [count, channels]. Blocks of four are max
// pooling, and blocks of one look rows up.
#include "threads.h"

enum { BLOCKS = 512, CHANNELS = 2 * CACHE_LINE, AHEAD = 8 };

void pool_forward(long count, long size, long channels, const real *table, const int32_t *blocks,
                  real *y) {
    SHARE(piece, ceil_div(count, BLOCKS))
        for (long p = piece * BLOCKS; p < min(count, (piece + 1) * BLOCKS); p++)
            FOR_VECTORS(c, channels) {
                vec best = VEC(table + blocks[p * size] * channels + c);
                for (long i = 1; i < size; i++) {
                    vec x = VEC(table + blocks[p * size + i] * channels + c);
                    best = choose((x > best) | (x != x), x, best);
                }
                VEC(y + p * channels + c) = best;
            }
}

// The first of equal values takes the gradient, as in torch. Many blocks can share a row, so the
// pieces divide the channels.
void pool_backward(long count, long size, long channels, const real *table, const int32_t *blocks,
                   const real *y, const real *dy, long rows, real *d_table) {
    SHARE(piece, ceil_div(rows, BLOCKS))
        clear(min(BLOCKS, rows - piece * BLOCKS) * channels, d_table + piece * BLOCKS * channels);
    SHARE(piece, ceil_div(channels, CHANNELS))
        FOR(p, count) {
            long first = piece * CHANNELS, length = min(CHANNELS, channels - first);
            long later = min(p + AHEAD, count - 1);
            prefetch(length, y + later * channels + first);
            prefetch(length, dy + later * channels + first);
            FOR(i, size) {
                long at = blocks[later * size + i] * channels + first;
                prefetch(length, table + at);
                prefetch(length, d_table + at);
            }
            for (long c = first; c < first + length; c += LANES) {
                vec best = VEC(y + p * channels + c), unclaimed = VEC(dy + p * channels + c);
                FOR(i, size) {
                    long at = blocks[p * size + i] * channels + c;
                    mask won = VEC(table + at) == best;
                    VEC(d_table + at) += zero_unless(won, unclaimed);
                    unclaimed = zero_unless(~won, unclaimed);
                }
            }
        }
}
