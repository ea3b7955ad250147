// One step of Adam, or of AdamW if `decoupled` is set, on `count` tensors. With g the gradient,
//
//     m += (1 - beta1) (g - m);    v = beta2 v + (1 - beta2) g^2;
//     w -= lr m / (1 - beta1^step) / (sqrt(v / (1 - beta2^step)) + eps).
#include <tgmath.h>

#include "threads.h"

typedef struct {
    real *w, *g, *m, *v;
    float *step;
    long size;
} Parameter;

enum { STRETCH = 1 << 15 };

// `total` is the sum of the sizes. A piece is a stretch of the tensors, taken as laid end to end.
void adam_step(long count, const Parameter *parameters, long total, const double *lr,
               const double *beta1, const double *beta2, const double *eps, const double *decay,
               long decoupled) {
    SHARE(piece, ceil_div(total, STRETCH)) {
        real new1 = 1 - *beta1, old2 = *beta2, new2 = 1 - *beta2, floor = *eps;
        real pull = decoupled ? 0 : *decay, shrink = decoupled ? 1 - *lr * *decay : 1;
        for (long t = 0, start = piece * STRETCH; t < count; start -= parameters[t++].size) {
            Parameter p = parameters[t];
            long first = max(start, 0), end = min(start + STRETCH, p.size);
            if (first >= end) continue;
            real rate = *lr / (1 - pow(*beta1, *p.step + 1.0));
            real correction = 1 / sqrt(1 - pow(*beta2, *p.step + 1.0));
            real *restrict w = p.w, *restrict m = p.m, *restrict v = p.v;
            for (long i = first; i < end; i++) {
                real g = p.g[i] + pull * w[i];
                m[i] += new1 * (g - m[i]);
                v[i] = old2 * v[i] + new2 * g * g;
                w[i] = shrink * w[i] - rate * m[i] / (sqrt(v[i]) * correction + floor);
            }
        }
    }
    SHARE(only, 1)
        FOR(t, count) *parameters[t].step += 1;
}
