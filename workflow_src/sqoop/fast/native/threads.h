// How a kernel shares its work between threads.
//
// Every thread runs the whole kernel, and all work happens inside SHARE loops. Each piece of a loop
// is done by one thread, and only after all pieces of the kernel's earlier loops. Pieces depend on
// the arguments alone and write to separate places, so the number of threads never changes a
// result.
#pragma once
#include "vectors.h"

#define SHARE(piece, count) for (long piece = first_piece(count); piece >= 0; piece = next_piece())
long first_piece(long count);
long next_piece(void);

// Uninitialised memory for `count` values, which lasts until the thread's current piece ends. Its
// next piece of the same kernel gets the same memory, untouched, if it makes the same requests.
real *scratch(long count);

// The floating-point operations of this thread's matrix products, for the benchmark.
extern _Thread_local long thread_flops;

// A loop that sets total[i] to the sum over p of parts[p, i], added in the order of p.
void share_sum(long count, long size, const real *parts, real *total);
