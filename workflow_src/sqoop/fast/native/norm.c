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
    long in_group = ceil_div(rows, length), group = piece / in_group;
    long first = piece % in_group * length;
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

// The batch's mean and sum of squares from those of its pieces, by Chan's update. Returns how many
// pixels the batch has.
static double combine(long pieces, long rows, long length, long channels, const real *counts,
                      const real *sums, double *mean, double *squares) {
    double total = 0;
    FOR(c, channels) mean[c] = squares[c] = 0;
    FOR(piece, pieces) {
        const real *own_mean = sums + 2 * piece * channels, *own_squares = own_mean + channels;
        double pixels = pixels_in(rows_of(piece, rows, length), counts);
        double share = pixels / fmax(1, total + pixels);
        FOR(c, channels) {
            double offset = own_mean[c] - mean[c];
            mean[c] += share * offset;
            squares[c] += own_squares[c] + total * share * offset * offset;
        }
        total += pixels;
    }
    return total;
}

// `statistics` is [2, channels], and gets the mean and 1 / sqrt(variance + eps). In training these
// are the batch's, towards which the running statistics move. Otherwise they are the running ones.
void norm_forward(long groups, long rows, long channels, long length, const real *x,
                  const real *counts, const real *gamma, const real *beta, long rectify,
                  long training, real *sums, real *statistics, const real *skip, const double *eps,
                  const double *momentum, real *running_mean, real *running_variance, real *y) {
    long pieces = groups * ceil_div(rows, length);
    real *mean = statistics, *inverse = statistics + channels;
    if (training) {
        SHARE(piece, pieces)
            measure(rows_of(piece, rows, length), channels, x, counts, sums + 2 * piece * channels);
        SHARE(only, 1) {
            double centre[channels], squares[channels], pace = *momentum;
            double total = combine(pieces, rows, length, channels, counts, sums, centre, squares);
            FOR(c, channels) {
                running_mean[c] += pace * (centre[c] - running_mean[c]);
                running_variance[c] += pace * (squares[c] / (total - 1) - running_variance[c]);
                mean[c] = centre[c];
                inverse[c] = 1 / sqrt(squares[c] / total + *eps);
            }
        }
    } else {
        SHARE(only, 1) {
            copy(channels, running_mean, mean);
            FOR(c, channels) inverse[c] = 1 / sqrt(running_variance[c] + *eps);
        }
    }
    SHARE(piece, pieces) {
        Rows some = rows_of(pieces - 1 - piece, rows, length); // The last rows are still cached.
        const real *scale = gamma + some.group * channels, *shift = beta + some.group * channels;
        for (long r = some.first; r < some.end; r++)
            FOR_VECTORS(c, channels) {
                long at = r * channels + c;
                vec n = (VEC(x + at) - VEC(mean + c)) * VEC(inverse + c);
                vec out = n * VEC(scale + c) + VEC(shift + c);
                if (rectify) out = relu(out);
                VEC(y + at) = skip ? out + VEC(skip + at) : out;
            }
    }
}

// The gradient before the ReLU, for the normalised values n. gamma and beta point at their
// channels.
INLINE vec before_relu(bool rectify, vec n, const real *gamma, const real *beta, vec dy) {
    return rectify ? zero_unless(n * VEC(gamma) + VEC(beta) > 0, dy) : dy;
}

// Set d to the sum of `count` rows that lie two rows apart, and add gamma d / pixels to `mean`.
static void total_gradient(long count, long channels, const real *sums, const real *gamma,
                           long pixels, real *d, real *mean) {
    double sum[channels];
    FOR(c, channels) sum[c] = 0;
    FOR(piece, count)
        FOR(c, channels) sum[c] += sums[2 * piece * channels + c];
    FOR(c, channels) {
        d[c] = sum[c];
        mean[c] += gamma[c] * sum[c] / pixels;
    }
}

// With n the normalised x and g the gradient before the ReLU, d_beta sums g and d_gamma sums g n,
// and
//
//     dx = (gamma g - counts (mean of gamma g + n mean of gamma g n)) / sqrt(variance + eps).
//
// `means` is room for those two means, which are over `pixels` pixels, and zero outside training.
void norm_backward(long groups, long rows, long channels, long length, const real *x,
                   const real *counts, const real *gamma, const real *beta, long rectify,
                   long training, real *sums, const real *statistics, long pixels, real *means,
                   const real *dy, real *dx, real *d_gamma, real *d_beta) {
    long in_group = ceil_div(rows, length), pieces = groups * in_group;
    const real *mean = statistics, *inverse = statistics + channels;
    SHARE(piece, pieces) {
        Rows some = rows_of(piece, rows, length);
        real *of_g = sums + 2 * piece * channels, *of_gn = of_g + channels;
        clear(2 * channels, of_g);
        for (long r = some.first; r < some.end; r++)
            FOR_VECTORS(c, channels) {
                long at = r * channels + c, own = some.group * channels + c;
                vec n = (VEC(x + at) - VEC(mean + c)) * VEC(inverse + c);
                vec g = before_relu(rectify, n, gamma + own, beta + own, VEC(dy + at));
                VEC(of_g + c) += g;
                VEC(of_gn + c) += g * n;
            }
    }
    SHARE(only, 1) {
        clear(2 * channels, means);
        FOR(group, groups) {
            long own = group * channels;
            const real *of_g = sums + 2 * in_group * own, *of_gn = of_g + channels;
            total_gradient(in_group, channels, of_g, gamma + own, pixels, d_beta + own, means);
            total_gradient(in_group, channels, of_gn, gamma + own, pixels, d_gamma + own,
                           means + channels);
        }
        if (!training) clear(2 * channels, means);
    }
    SHARE(piece, pieces) {
        Rows some = rows_of(pieces - 1 - piece, rows, length);
        for (long r = some.first; r < some.end; r++)
            FOR_VECTORS(c, channels) {
                long at = r * channels + c, own = some.group * channels + c;
                vec n = (VEC(x + at) - VEC(mean + c)) * VEC(inverse + c);
                vec g = before_relu(rectify, n, gamma + own, beta + own, VEC(dy + at));
                vec shared = VEC(means + c) + n * VEC(means + channels + c);
                if (counts) shared *= counts[r];
                VEC(dx + at) = (VEC(gamma + own) * g - shared) * VEC(inverse + c);
            }
    }
}
