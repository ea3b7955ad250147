// c = a b for matrices of any size, on all threads. a is [m, k], b is [k, n], and c is [m, n].
//
// Each of a and b is stored row by row, or column by column if its flag is set. A piece is one
// block of c. It copies the blocks of a and b that it needs, so that they lie together in the
// cache.
#include "product.h"
#include "threads.h"

enum { ROWS = 192, COLUMNS = 64, DEPTH = 64 };

static void copy_rows(long rows, long columns, Matrix from, Matrix to) {
    FOR(r, rows) copy(columns, from.at + r * from.stride, to.at + r * to.stride);
}

void matrix_product(long m, long n, long k, const real *a, long a_by_columns, const real *b,
                    long b_by_columns, real *c) {
    long across = ceil_div(n, COLUMNS);
    SHARE(piece, ceil_div(m, ROWS) * across) {
        long top = piece / across * ROWS, rows = min(ROWS, m - top);
        long left = piece % across * COLUMNS, columns = min(COLUMNS, n - left);
        long padded = ceil_div(columns, LANES) * LANES;
        Matrix some_a = matrix(scratch(DEPTH * (ROWS + CACHE_LINE)), ROWS + CACHE_LINE);
        Matrix some_b = matrix(scratch(DEPTH * COLUMNS), COLUMNS);
        Matrix sum = matrix(scratch(ROWS * COLUMNS), COLUMNS);
        if (padded > columns) clear(DEPTH * COLUMNS, some_b.at);
        for (long first = 0; first < k; first += DEPTH) {
            long depth = min(DEPTH, k - first);
            Update update = first ? ADD : SET;
            if (b_by_columns) {
                transpose(columns, depth, matrix(b + left * k + first, k), some_b);
            } else {
                copy_rows(depth, columns, matrix(b + first * n + left, n), some_b);
            }
            if (a_by_columns) {
                copy_rows(depth, rows, matrix(a + first * m + top, m), some_a);
                multiply_transposed(rows, padded, depth, some_a, some_b, sum, update);
            } else {
                multiply(rows, padded, depth, matrix(a + top * k + first, k), some_b, sum, update);
            }
        }
        copy_rows(rows, columns, sum, matrix(c + top * n + left, n));
    }
}
