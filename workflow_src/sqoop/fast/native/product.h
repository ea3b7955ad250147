// Matrix products on one thread. Nearly all of a step's arithmetic happens in them.
#pragma once
#include "vectors.h"

typedef struct {
    real *at;
    long stride; // from one row to the next
} Matrix;

INLINE Matrix matrix(const real *at, long stride) { return (Matrix){(real *)at, stride}; }

typedef enum { SET, ADD } Update;

// c = a b, or c += a b, for a [m, k], b [k, n] and c [m, n]. n is a multiple of LANES.
void multiply(long m, long n, long k, Matrix a, Matrix b, Matrix c, Update update);

// The same with the transpose of a [k, m] in place of a.
void multiply_transposed(long m, long n, long k, Matrix a, Matrix b, Matrix c, Update update);

// to [columns, rows] = the transpose of from [rows, columns].
void transpose(long rows, long columns, Matrix from, Matrix to);
