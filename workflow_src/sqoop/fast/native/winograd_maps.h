// The linear maps A, B and G of Winograd's F(4x4, 3x3), on vectors of channels. See winograd.h.
#pragma once
#include "vectors.h"

// The polynomials are evaluated at 0, P, -P, Q, -Q and infinity. These points lose fewer digits
// than the textbook's 1 and 2, and their powers are still exact in binary.
#define P ((real)0.625)
#define Q ((real)1.5)
#define P2 (P * P)
#define Q2 (Q * Q)
#define AT_0 (1 / (P2 * Q2))
#define AT_P (1 / (2 * P2 * (P2 - Q2)))
#define AT_Q (1 / (2 * Q2 * (Q2 - P2)))

// The three maps along one axis, each followed by its transpose.
INLINE void input_map(const vec *x, vec *y) { // B', 6 to 6
    vec even_p = x[4] - Q2 * x[2], odd_p = x[3] - Q2 * x[1];
    vec even_q = x[4] - P2 * x[2], odd_q = x[3] - P2 * x[1];
    y[0] = even_p + P2 * (Q2 * x[0] - x[2]);
    y[1] = even_p + P * odd_p, y[2] = even_p - P * odd_p;
    y[3] = even_q + Q * odd_q, y[4] = even_q - Q * odd_q;
    y[5] = x[5] - Q2 * x[3] - P2 * odd_p;
}

INLINE void input_map_transposed(const vec *x, vec *y) { // B, 6 to 6
    vec even_p = x[1] + x[2] + x[0], odd_p = P * (x[1] - x[2]) - P2 * x[5];
    vec even_q = x[3] + x[4], odd_q = Q * (x[3] - x[4]);
    y[0] = P2 * Q2 * x[0];
    y[1] = -Q2 * odd_p - P2 * odd_q;
    y[2] = -Q2 * even_p - P2 * (even_q + x[0]);
    y[3] = odd_p + odd_q - Q2 * x[5];
    y[4] = even_p + even_q;
    y[5] = x[5];
}

INLINE void output_map(const vec *x, vec *y) { // A', 6 to 4
    vec even_p = x[1] + x[2], odd_p = x[1] - x[2], even_q = x[3] + x[4], odd_q = x[3] - x[4];
    y[0] = x[0] + even_p + even_q;
    y[1] = P * odd_p + Q * odd_q;
    y[2] = P2 * even_p + Q2 * even_q;
    y[3] = x[5] + P2 * P * odd_p + Q2 * Q * odd_q;
}

INLINE void output_map_transposed(const vec *x, vec *y) { // A, 4 to 6
    vec even_p = x[0] + P2 * x[2], odd_p = x[1] + P2 * x[3];
    vec even_q = x[0] + Q2 * x[2], odd_q = x[1] + Q2 * x[3];
    y[0] = x[0], y[5] = x[3];
    y[1] = even_p + P * odd_p, y[2] = even_p - P * odd_p;
    y[3] = even_q + Q * odd_q, y[4] = even_q - Q * odd_q;
}

INLINE void weight_map(const vec *x, vec *y) { // G, 3 to 6
    vec even_p = AT_P * (x[0] + P2 * x[2]), even_q = AT_Q * (x[0] + Q2 * x[2]);
    y[0] = AT_0 * x[0], y[5] = x[2];
    y[1] = even_p + AT_P * P * x[1], y[2] = even_p - AT_P * P * x[1];
    y[3] = even_q + AT_Q * Q * x[1], y[4] = even_q - AT_Q * Q * x[1];
}

INLINE void weight_map_transposed(const vec *x, vec *y) { // G', 6 to 3
    vec even_p = AT_P * (x[1] + x[2]), even_q = AT_Q * (x[3] + x[4]);
    y[0] = AT_0 * x[0] + even_p + even_q;
    y[1] = AT_P * P * (x[1] - x[2]) + AT_Q * Q * (x[3] - x[4]);
    y[2] = x[5] + P2 * even_p + Q2 * even_q;
}

// Apply a map from n values to m along both axes of an n x n square. LOAD is an expression for the
// input at position `at`, counted row by row. STORE is a statement that puts `result` at `at`.
#define BOTH_AXES(map, n, m, LOAD, STORE)                                                          \
    {                                                                                              \
        vec half[n][m], line[n], mapped[m];                                                        \
        FOR_UNROLLED(i, n) {                                                                       \
            FOR_UNROLLED(j, n) {                                                                   \
                long at = i * n + j;                                                               \
                line[j] = LOAD;                                                                    \
            }                                                                                      \
            map(line, half[i]);                                                                    \
        }                                                                                          \
        FOR_UNROLLED(j, m) {                                                                       \
            FOR_UNROLLED(i, n) line[i] = half[i][j];                                               \
            map(line, mapped);                                                                     \
            FOR_UNROLLED(i, m) {                                                                   \
                long at = i * m + j;                                                               \
                vec result = mapped[i];                                                            \
                STORE;                                                                             \
            }                                                                                      \
        }                                                                                          \
    }
