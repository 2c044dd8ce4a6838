/* What a kernel with slices needs beside prelude.c. */

static inline int64_t saturated(uint64_t bound) { return bound > INT64_MAX ? INT64_MAX : (int64_t)bound; }

static inline int64_t clamped(int64_t bound, int64_t n, int64_t by) {
    if (bound < 0) bound += n;
    if (bound < 0) return by < 0 ? -1 : 0;
    return bound < n ? bound : by < 0 ? n - 1 : n;
}

/* Narrows an axis to start:stop:by, and returns how many bytes its first element moves. */
static inline int64_t cut(int64_t *n, int64_t *step, int64_t start, int64_t stop, int64_t by) {
    start = clamped(start, *n, by), stop = clamped(stop, *n, by);
    int64_t moved = start * *step;
    *n = by < 0 ? (stop < start ? (stop - start + 1) / by + 1 : 0) : (start < stop ? (stop - start - 1) / by + 1 : 0);
    *step = (int64_t)((uint64_t)*step * (uint64_t)by);
    return moved;
}
