// y[p] = the sum over nine taps of table[patches[p, tap]] w[tap]: a convolution on distinct
// vectors.
//
// table is [rows, inputs], patches [count, 9], w [9, inputs, outputs] and y [count, outputs]. The
// number `rows` in a patch stands for padding. Each row meets each tap once, however often it
// occurs.
#include "product.h"
#include "threads.h"

enum { ROWS = 96, PATCHES = 512, AHEAD = 4 };

// `products` is room for [9, rows + 1, outputs].
void table_forward(long rows, long count, long inputs, long outputs, const real *table,
                   const int32_t *patches, const real *w, real *products, real *y) {
    long plane = (rows + 1) * outputs, size = inputs * outputs;
    SHARE(block, ceil_div(rows, ROWS))
        FOR(tap, 9) {
            long first = block * ROWS, length = min(ROWS, rows - first);
            real *out = products + tap * plane + first * outputs;
            multiply(length, outputs, inputs, matrix(table + first * inputs, inputs),
                     matrix(w + tap * size, outputs), matrix(out, outputs), SET);
            if (!block) clear(outputs, out + rows * outputs);
        }
    SHARE(block, ceil_div(count, PATCHES))
        for (long p = block * PATCHES; p < min(count, (block + 1) * PATCHES); p++) {
            const real *terms[9];
            FOR(tap, 9) terms[tap] = products + tap * plane + patches[9 * p + tap] * outputs;
            FOR_VECTORS(c, outputs) {
                vec sum = VEC(terms[8] + c);
                FOR_UNROLLED(tap, 8) sum += VEC(terms[tap] + c);
                VEC(y + p * outputs + c) = sum;
            }
        }
}

// Sort the patches by the block of rows that they take at one tap, and leave out the padding.
// Block b is taken by users[starts[b]] up to users[starts[b + 1] - 1].
static void sort_users(long rows, long count, const int32_t *taken, int32_t *starts,
                       int32_t *users) {
    long blocks = ceil_div(rows, ROWS);
    memset(starts, 0, (blocks + 2) * sizeof(int32_t));
    FOR(p, count)
        if (taken[9 * p] < rows) starts[taken[9 * p] / ROWS + 2]++;
    FOR(b, blocks) starts[b + 2] += starts[b + 1];
    FOR(p, count)
        if (taken[9 * p] < rows) users[starts[taken[9 * p] / ROWS + 1]++] = p;
}

// w_transposed is [9, outputs, inputs], and d_table may be null. `sorted` is room for
// [9, rows + 2 + count] numbers, and `parts` for a dw from each piece.
void table_backward(long rows, long count, long inputs, long outputs, const real *table,
                    const int32_t *patches, const real *w_transposed, const real *dy,
                    int32_t *sorted, long pieces, real *parts, real *d_table, real *dw) {
    long size = inputs * outputs, blocks = ceil_div(rows, ROWS), list = blocks + 2 + count;
    SHARE(tap, 9)
        sort_users(rows, count, patches + tap, sorted + tap * list,
                   sorted + tap * list + blocks + 2);
    SHARE(piece, pieces) {
        real *own_dw = parts + piece * 9 * size;
        Matrix d_products = matrix(scratch(ROWS * outputs), outputs);
        clear(9 * size, own_dw);
        for (long block = piece * blocks / pieces; block < (piece + 1) * blocks / pieces; block++)
            FOR(tap, 9) {
                long first = block * ROWS, length = min(ROWS, rows - first);
                const int32_t *starts = sorted + tap * list, *users = starts + blocks + 2;
                clear(length * outputs, d_products.at);
                for (long u = starts[block], end = starts[block + 1]; u < end; u++) {
                    long row = patches[9 * users[u] + tap] - first;
                    prefetch(outputs, dy + users[min(u + AHEAD, end - 1)] * outputs);
                    add(outputs, dy + users[u] * outputs, d_products.at + row * outputs);
                }
                multiply_transposed(inputs, outputs, length, matrix(table + first * inputs, inputs),
                                    d_products, matrix(own_dw + tap * size, outputs), ADD);
                if (d_table)
                    multiply(length, inputs, outputs, d_products,
                             matrix(w_transposed + tap * size, inputs),
                             matrix(d_table + first * inputs, inputs), tap ? ADD : SET);
            }
    }
    share_sum(pieces, 9 * size, parts, dw);
}
