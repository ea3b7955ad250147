// c[i, j] = sum over p of a[i, p] b[p, j], a block of c at a time, with the block held in
// registers.
#include "product.h"

#include "threads.h"

// A block has up to six rows of BLOCK_VECTORS. AVX-512 and NEON have 32 registers, and others 16.
#if defined(__AVX512F__) || defined(__aarch64__)
enum { BLOCK_VECTORS = 4 };
#else
enum { BLOCK_VECTORS = 2 };
#endif

typedef struct {
    long k, a_row, a_column, b_row, c_row;
    Update update;
} Strides;

INLINE void block(int rows, int vectors, Strides s, const real *a, const real *b, real *c) {
    vec sum[6][BLOCK_VECTORS];
    FOR_UNROLLED(i, rows)
        FOR_UNROLLED(j, vectors) sum[i][j] = (vec){0};
    _Pragma("GCC unroll 4") FOR(p, s.k) {
        FOR_UNROLLED(i, rows)
            FOR_UNROLLED(j, vectors) sum[i][j] += a[i * s.a_row] * VEC(b + j * LANES);
        a += s.a_column;
        b += s.b_row;
    }
    if (s.update == ADD)
        FOR_UNROLLED(i, rows)
            FOR_UNROLLED(j, vectors) sum[i][j] += VEC(c + i * s.c_row + j * LANES);
    FOR_UNROLLED(i, rows)
        FOR_UNROLLED(j, vectors) VEC(c + i * s.c_row + j * LANES) = sum[i][j];
}

INLINE void strip(int rows, long n, Strides s, const real *a, const real *b, real *c) {
    enum { WIDE = BLOCK_VECTORS * LANES };
    long j = 0;
    for (; j + WIDE <= n; j += WIDE) block(rows, BLOCK_VECTORS, s, a, b + j, c + j);
    for (; BLOCK_VECTORS > 2 && j + 2 * LANES <= n; j += 2 * LANES)
        block(rows, 2, s, a, b + j, c + j);
    for (; j < n; j += LANES) block(rows, 1, s, a, b + j, c + j);
}

INLINE void product(long m, long n, Strides s, const real *a, const real *b, real *c) {
    long i = 0;
    // The last eight rows are quicker as 4 + 4 than as 6 + 1 + 1.
    for (; m - i >= 6 && m - i != 8; i += 6) strip(6, n, s, a + i * s.a_row, b, c + i * s.c_row);
    for (; m - i >= 4; i += 4) strip(4, n, s, a + i * s.a_row, b, c + i * s.c_row);
    for (; i < m; i++) strip(1, n, s, a + i * s.a_row, b, c + i * s.c_row);
    thread_flops += 2 * m * n * s.k;
}

void multiply(long m, long n, long k, Matrix a, Matrix b, Matrix c, Update update) {
    product(m, n, (Strides){k, a.stride, 1, b.stride, c.stride, update}, a.at, b.at, c.at);
}

void multiply_transposed(long m, long n, long k, Matrix a, Matrix b, Matrix c, Update update) {
    product(m, n, (Strides){k, 1, a.stride, b.stride, c.stride, update}, a.at, b.at, c.at);
}

// Four rows of four values at a time, which compilers turn into shuffles.
void transpose(long rows, long columns, Matrix from, Matrix to) {
    typedef real four __attribute__((vector_size(4 * sizeof(real)), aligned(sizeof(real))));
    long whole_rows = rows / 4 * 4, whole_columns = columns / 4 * 4;
    for (long i = 0; i < whole_rows; i += 4)
        for (long j = 0; j < whole_columns; j += 4) {
            four x[4];
            FOR_UNROLLED(q, 4) x[q] = *(four *)(from.at + (i + q) * from.stride + j);
            FOR_UNROLLED(pass, 2) {
                four a = x[0], b = x[1], c = x[2], d = x[3];
                x[0] = (four){a[0], c[0], a[1], c[1]}, x[1] = (four){a[2], c[2], a[3], c[3]};
                x[2] = (four){b[0], d[0], b[1], d[1]}, x[3] = (four){b[2], d[2], b[3], d[3]};
            }
            FOR_UNROLLED(q, 4) *(four *)(to.at + (j + q) * to.stride + i) = x[q];
        }
    FOR(i, rows)
        for (long j = i < whole_rows ? whole_columns : 0; j < columns; j++)
            to.at[j * to.stride + i] = from.at[i * from.stride + j];
}
