// y = skip + ReLU(gamma (x - mean) / sqrt(variance + eps) + beta): batch norm, and what follows it.
//
// x, y and skip are [groups, rows, channels], and gamma and beta are [groups, channels]. FiLM has a
// group for each example, and other layers have one group. Row r stands for counts[r] pixels.
// `counts` and `skip` may be null, and the ReLU applies only if `rectify` is set.
//
// A piece is `length` rows of one group. Its sums go to sums[piece], which is [2, channels], and
// the pieces' sums are combined in double precision.
#include <math.h>

#include "threads.h"

typedef struct {
    long group, first, end;
} Rows;

INLINE Rows rows_of(long piece, long rows, long length) {
    long in_group = ceil_div(rows, length), group = piece / in_group,
         first = piece % in_group * length;
    return (Rows){group, group * rows + first, group * rows + min(rows, first + length)};
}

static double pixels_in(Rows some, const real *counts) {
    double pixels = counts ? 0 : some.end - some.first;
    if (counts)
        for (long r = some.first; r < some.end; r++) pixels += counts[r];
    return pixels;
}

// A piece's mean, and its sum of squares about that mean.
static void measure(Rows some, long channels, const real *x, const real *counts, real *sums) {
    real *mean = sums, *squares = sums + channels, share = 1 / fmax(1, pixels_in(some, counts));
    clear(2 * channels, sums);
    for (long r = some.first; r < some.end; r++) {
        real weight = (counts ? counts[r] : 1) * share;
        FOR_VECTORS(c, channels) VEC(mean + c) += weight * VEC(x + r * channels + c);
    }
    FOR_VECTORS(c, channels) {
        vec centre = VEC(mean + c), sum = {0};
        for (long r = some.first; r < some.end; r++) {
            vec offset = VEC(x + r * channels + c) - centre;
            sum += (counts ? counts[r] * offset : offset) * offset;
        }
        VEC(squares + c) = sum;
    }
}

// `statistics` is [2, channels], and gets the mean and 1 / sqrt(variance + eps). In training these
// are the batch's, and the running statistics move towards them. Otherwise they are the running
// ones.
void norm_forward(long groups, long rows, long channels, long length, const real *x,
                  const real *counts, const real *gamma, const real *beta, long rectify,
                  long training, real *sums, real *statistics, const real *skip, const double *eps,
                  const double *momentum, real *running_mean, real *running_variance, real *y) {
    long pieces = groups * ceil_div(rows, length);
    real *mean = statistics, *inverse = statistics + channels;
    SHARE(piece, training ? pieces : 0)
        measure(rows_of(piece, rows, length), channels, x, counts, sums + 2 * piece * channels);
    SHARE(only, 1) {
        double centre[channels], variance[channels], total = 0;
        FOR(c, channels) centre[c] = training ? 0 : running_mean[c];
        FOR(c, channels) variance[c] = training ? 0 : running_variance[c];
        FOR(piece, training ? pieces : 0) { // Chan's update of a mean and a sum of squares
            double pixels = pixels_in(rows_of(piece, rows, length), counts);
            double share = pixels / fmax(1, total + pixels);
            FOR(c, channels) {
                double offset = sums[2 * piece * channels + c] - centre[c];
                centre[c] += share * offset;
                variance[c] +=
                    sums[(2 * piece + 1) * channels + c] + total * share * offset * offset;
            }
            total += pixels;
        }
        if (training)
            FOR(c, channels) {
                running_mean[c] += *momentum * (centre[c] - running_mean[c]);
                running_variance[c] +=
                    *momentum * (variance[c] / (total - 1) - running_variance[c]);
                variance[c] /= total;
            }
        FOR(c, channels) mean[c] = centre[c], inverse[c] = 1 / sqrt(variance[c] + *eps);
    }
    SHARE(piece, pieces) {
        Rows some = rows_of(pieces - 1 - piece, rows, length); // The last rows are still cached.
        const real *scale = gamma + some.group * channels, *shift = beta + some.group * channels;
        for (long r = some.first; r < some.end; r++)
            FOR_VECTORS(c, channels) {
                long at = r * channels + c;
                vec out = (VEC(x + at) - VEC(mean + c)) * VEC(inverse + c) * VEC(scale + c) +
                          VEC(shift + c);
                if (rectify) out = relu(out);
                VEC(y + at) = skip ? out + VEC(skip + at) : out;
            }
    }
}

// With n the normalised x and g the gradient before the ReLU, d_gamma sums g n and d_beta sums g.
// In training, dx = (gamma g - counts (mean of gamma g + n mean of gamma g n)) / sqrt(variance +
// eps). `means` is room for those two means, which are over `pixels` pixels.
void norm_backward(long groups, long rows, long channels, long length, const real *x,
                   const real *counts, const real *gamma, const real *beta, long rectify,
                   long training, real *sums, const real *statistics, long pixels, real *means,
                   const real *dy, real *dx, real *d_gamma, real *d_beta) {
    long in_group = ceil_div(rows, length), pieces = groups * in_group;
    const real *mean = statistics, *inverse = statistics + channels;
#define FOR_GRADIENTS(STATEMENT)                                                                   \
    for (long r = some.first; r < some.end; r++)                                                   \
        FOR_VECTORS(c, channels) {                                                                 \
            long at = r * channels + c, own = some.group * channels + c;                           \
            vec n = (VEC(x + at) - VEC(mean + c)) * VEC(inverse + c), g = VEC(dy + at);            \
            if (rectify) g = zero_unless(n * VEC(gamma + own) + VEC(beta + own) > 0, g);           \
            STATEMENT;                                                                             \
        }
    SHARE(piece, pieces) {
        Rows some = rows_of(piece, rows, length);
        real *of_g = sums + 2 * piece * channels, *of_gn = of_g + channels;
        clear(2 * channels, of_g);
        FOR_GRADIENTS((VEC(of_g + c) += g, VEC(of_gn + c) += g * n))
    }
    SHARE(only, 1) {
        clear(2 * channels, means);
        FOR(group, groups)
            FOR(half, 2) {
                double sum[channels];
                FOR(c, channels) sum[c] = 0;
                FOR(piece, in_group)
                    FOR(c, channels)
                        sum[c] += sums[(2 * (group * in_group + piece) + half) * channels + c];
                FOR(c, channels) {
                    (half ? d_gamma : d_beta)[group * channels + c] = sum[c];
                    if (training)
                        means[half * channels + c] += gamma[group * channels + c] * sum[c] / pixels;
                }
            }
    }
    SHARE(piece, pieces) {
        Rows some = rows_of(pieces - 1 - piece, rows, length);
        FOR_GRADIENTS({
            vec shared = VEC(means + c) + n * VEC(means + channels + c);
            if (counts) shared *= counts[r];
            VEC(dx + at) = (VEC(gamma + own) * g - shared) * VEC(inverse + c);
        })
    }
}
