// The number type of the kernels, and vectors of it that are as wide as the CPU's registers.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef REAL real; // The compiler's command line defines this as float or double.

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

enum { LANES = VECTOR_BYTES / sizeof(real), CACHE_LINE = 64 / sizeof(real) };
typedef real vec __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real))));
typedef __typeof__((vec){0} <
                   (vec){0}) mask; // All bits are set in a lane where a comparison holds.

#define VEC(address) (*(vec *)(address))
#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 64")
#endif
#define FOR(i, count) for (long i = 0; i < (count); i++)
#define FOR_UNROLLED(i, count) UNROLL FOR(i, count)
#define FOR_VECTORS(i, count) for (long i = 0; i < (count); i += LANES)

INLINE long min(long a, long b) { return a < b ? a : b; }
INLINE long max(long a, long b) { return a > b ? a : b; }
INLINE long ceil_div(long a, long b) { return (a + b - 1) / b; }

INLINE vec zero_unless(mask keep, vec x) { return (vec)(keep & (mask)x); }
INLINE vec choose(mask first, vec a, vec b) {
    return (vec)((first & (mask)a) | (~first & (mask)b));
}
INLINE vec relu(vec x) { return zero_unless(~(x < 0), x); } // NaN stays NaN, as in torch.

INLINE void clear(long count, real *x) { memset(x, 0, count * sizeof(real)); }
INLINE void copy(long count, const real *from, real *to) { memcpy(to, from, count * sizeof(real)); }
INLINE void add(long count, const real *from, real *to) {
    FOR_VECTORS(i, count) VEC(to + i) += VEC(from + i);
}

// Ask for `count` values to be brought into the cache, without waiting for them.
INLINE void prefetch(long count, const real *x) {
    for (long i = 0; i < count; i += CACHE_LINE) __builtin_prefetch(x + i);
}
