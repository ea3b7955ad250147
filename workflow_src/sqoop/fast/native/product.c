// c[i, j] = sum over p of a[i, p] b[p, j], a block of c at a time, with the block held in registers.
#include "product.h"

#include "threads.h"

// A block has up to six rows of BLOCK_VECTORS. AVX-512 and NEON have 32 registers, and others 16.
#if defined(__AVX512F__) || defined(__aarch64__)
enum { BLOCK_VECTORS = 4 };
#else
enum { BLOCK_VECTORS = 2 };
#endif

typedef struct {
    Matrix next;
    long rows, columns;
} Request;

static _Thread_local struct {
    Request list[3];
    long count;
} requests;

void fetch_meanwhile(long rows, long columns, Matrix wanted) {
    requests.list[requests.count++] = (Request){wanted, rows, columns};
}

typedef struct {
    long k, a_row, a_column, b_row, c_row;
    Update update;
} Strides;

INLINE void block(int rows, int vectors, Strides s, const real *a, const real *b, real *c) {
    vec sum[6][BLOCK_VECTORS];
    UNROLL FOR(i, rows) UNROLL FOR(j, vectors) sum[i][j] = (vec){0};
    _Pragma("GCC unroll 4") FOR(p, s.k) {
        UNROLL FOR(i, rows) UNROLL FOR(j, vectors) sum[i][j] += a[i * s.a_row] * VEC(b + j * LANES);
        a += s.a_column;
        b += s.b_row;
    }
    if (s.update == ADD)
        UNROLL FOR(i, rows) UNROLL FOR(j, vectors) sum[i][j] += VEC(c + i * s.c_row + j * LANES);
    UNROLL FOR(i, rows) UNROLL FOR(j, vectors) VEC(c + i * s.c_row + j * LANES) = sum[i][j];
}

// Fetch the next few rows of each request: as many as will finish it within `blocks` blocks.
INLINE void fetch_some(long count, Request *wanted, const long *pace) {
    FOR(r, count) {
        Request *request = &wanted[r];
        for (long left = min(pace[r], request->rows); left > 0; left--, request->rows--) {
            prefetch(request->columns, request->next.at);
            request->next.at += request->next.stride;
        }
    }
}

INLINE void product(long m, long n, Strides s, const real *a, const real *b, real *c) {
    enum { WIDE = BLOCK_VECTORS * LANES };
    Request *wanted = requests.list;
    long count = requests.count, pace[3];
    FOR(r, count) pace[r] = ceil_div(wanted[r].rows, max(1, ceil_div(m, 6) * (n / WIDE)));
    requests.count = 0;
    thread_flops += 2 * m * n * s.k;

#define STRIP(rows)                                                                                \
    {                                                                                              \
        long j = 0;                                                                                \
        for (; j + WIDE <= n; j += WIDE) {                                                         \
            fetch_some(count, wanted, pace);                                                       \
            block(rows, BLOCK_VECTORS, s, a, b + j, c + j);                                        \
        }                                                                                          \
        for (; j < n; j += LANES) block(rows, 1, s, a, b + j, c + j);                              \
        a += rows * s.a_row, c += rows * s.c_row, m -= rows;                                       \
    }
    while (m >= 6 && m != 8) STRIP(6) // Eight rows are quicker as 4 + 4 than as 6 + 1 + 1.
    while (m >= 4) STRIP(4)
    while (m >= 1) STRIP(1)
}

void multiply(long m, long n, long k, Matrix a, Matrix b, Matrix c, Update update) {
    product(m, n, (Strides){k, a.stride, 1, b.stride, c.stride, update}, a.at, b.at, c.at);
}

void multiply_transposed(long m, long n, long k, Matrix a, Matrix b, Matrix c, Update update) {
    product(m, n, (Strides){k, 1, a.stride, b.stride, c.stride, update}, a.at, b.at, c.at);
}

void transpose(long rows, long columns, Matrix from, Matrix to) {
    long i = 0;
    for (; i + 8 <= rows; i += 8)
        FOR(j, columns) UNROLL FOR(q, 8) to.at[j * to.stride + i + q] = from.at[(i + q) * from.stride + j];
    for (; i < rows; i++) FOR(j, columns) to.at[j * to.stride + i] = from.at[i * from.stride + j];
}
