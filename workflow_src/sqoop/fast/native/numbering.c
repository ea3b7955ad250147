// Give equal pixels, or equal patches of numbered pixels, the same number.
//
// Picture 0 is the blank one: what the network sees where there is no glyph. Most places of the
// other pictures hold what it holds there, and only those that differ are looked up in a hash
// table. Both kernels set ids [1 + batch, places], keys [distinct, length], counts [distinct] and
// *distinct. A count says how many places of the batch have that number, the blank picture apart.
#include "threads.h"

// The places that differ from the blank picture. Picture p has sizes[p] entries, each of which is a
// place, a hash and a key of `length` words. `entries` has room for every place of every picture.
typedef struct {
    long places, length;
    int32_t *entries, *sizes;
} Differences;

enum { PLACE, HASH, KEY };

INLINE int32_t *entry_of(Differences found, long picture, long index) {
    return found.entries + (picture * found.places + index) * (KEY + found.length);
}

INLINE void seal(int32_t *entry, long length, long place) {
    uint64_t hash = 0;
    FOR(i, length) hash = (hash + (uint32_t)entry[KEY + i]) * 0x9E3779B97F4A7C15u;
    entry[PLACE] = place;
    entry[HASH] = hash >> 33;
}

// Number the entries in the order of their first appearance.
INLINE long number(Differences found, long batch, int32_t *ids, int32_t *keys, real *counts) {
    long total = 0, capacity = 2, distinct = 0, bytes = found.length * sizeof(int32_t);
    FOR(picture, 1 + batch) total += found.sizes[picture];
    while (capacity < 2 * total) capacity *= 2;
    int32_t *slots = memset(scratch(capacity), -1, capacity * sizeof(int32_t));
    int32_t *tally = memset(scratch(total), 0, total * sizeof(int32_t));

    FOR(picture, 1 + batch) {
        int32_t *own = ids + picture * found.places;
        if (picture) memcpy(own, ids, found.places * sizeof(int32_t));
        FOR(index, found.sizes[picture]) {
            const int32_t *entry = entry_of(found, picture, index);
            long slot = entry[HASH] & (capacity - 1);
            while (slots[slot] >= 0 &&
                   memcmp(keys + slots[slot] * found.length, entry + KEY, bytes))
                slot = (slot + 1) & (capacity - 1);
            if (slots[slot] < 0) {
                memcpy(keys + distinct * found.length, entry + KEY, bytes);
                slots[slot] = distinct++;
            }
            // A place of the blank picture counts once for each picture that does not differ there.
            if (picture) tally[own[entry[PLACE]]]--;
            tally[slots[slot]] += picture ? 1 : batch;
            own[entry[PLACE]] = slots[slot];
        }
    }
    FOR(id, distinct) counts[id] = tally[id];
    return distinct;
}

// blank is [height, width, length] and pixels [batch, height, width, length]. Their values are
// compared as bits, and `length` counts 32-bit words.
void number_pixels(long batch, long height, long width, long length, const int32_t *blank,
                   const int32_t *pixels, int32_t *entries, int32_t *sizes, int32_t *ids,
                   int32_t *keys, real *counts, long *distinct) {
    Differences found = {height * width, length, entries, sizes};
    SHARE(picture, 1 + batch) {
        const int32_t *own = picture ? pixels + (picture - 1) * found.places * length : blank;
        long size = 0, line = width * length;
        FOR(y, height) {
            if (picture && !memcmp(own + y * line, blank + y * line, line * sizeof(int32_t)))
                continue;
            for (long place = y * width; place < (y + 1) * width; place++) {
                int32_t differs = !picture;
                FOR(i, length) differs |= own[place * length + i] ^ blank[place * length + i];
                if (!differs) continue;
                int32_t *entry = entry_of(found, picture, size++);
                FOR(i, length) entry[KEY + i] = own[place * length + i];
                seal(entry, length, place);
            }
        }
        sizes[picture] = size;
    }
    SHARE(only, 1) *distinct = number(found, batch, ids, keys, counts);
}

// List the patches of one picture that differ from the blank picture's.
INLINE void find_patches(int side, long height, long width, const int32_t *given, int32_t padding,
                         long picture, Differences found) {
    long stride = side == 2 ? 2 : 1, rim = side == 3, size = 0;
    const int32_t *own = given + picture * height * width;
    int32_t differs[width + 2]; // for each padded column, over the rows of the current patches
    FOR(y, height / stride) {
        long top = y * stride - rim;
        int32_t any = !picture;
        memset(differs, !picture, sizeof differs);
        for (long row = max(top, 0); row < min(top + side, height); row++)
            FOR(x, width) any |= differs[x + rim] |= own[row * width + x] ^ given[row * width + x];
        if (any)
            FOR(x, width / stride) {
                const int32_t *columns = differs + x * stride;
                if (!(columns[0] | columns[1] | columns[side - 1])) continue;
                int32_t *entry = entry_of(found, picture, size++);
                FOR_UNROLLED(i, side)
                    FOR_UNROLLED(j, side) {
                        long row = top + i, column = x * stride - rim + j;
                        bool inside = row >= 0 && row < height && column >= 0 && column < width;
                        entry[KEY + i * side + j] = inside ? own[row * width + column] : padding;
                    }
                seal(entry, side * side, y * (width / stride) + x);
            }
    }
    found.sizes[picture] = size;
}

// `given` is [1 + batch, height, width]. With side 3, these are a convolution's patches, in which
// `padding` stands for a pixel beyond the edge. With side 2, they are the blocks of a pooling.
void number_patches(long batch, long height, long width, long side, const int32_t *given,
                    long padding, int32_t *entries, int32_t *sizes, int32_t *ids, int32_t *keys,
                    real *counts, long *distinct) {
    Differences patches = {height * width, 9, entries, sizes};
    Differences blocks = {(height / 2) * (width / 2), 4, entries, sizes};
    SHARE(picture, 1 + batch) {
        if (side == 3) find_patches(3, height, width, given, padding, picture, patches);
        else find_patches(2, height, width, given, padding, picture, blocks);
    }
    SHARE(only, 1) {
        if (side == 3) *distinct = number(patches, batch, ids, keys, counts);
        else *distinct = number(blocks, batch, ids, keys, counts);
    }
}
