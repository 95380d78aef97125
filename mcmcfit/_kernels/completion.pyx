"""The missing cells of multivariate normal rows: draws of them, or their expectations."""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport log, sqrt
from libc.string cimport memset

from mcmcfit._kernels.lanes cimport add_product, backward, cut_product, forward, set_product
from mcmcfit._kernels.linalg cimport LANES, add_scaled, dot, fold, solve_lower
from mcmcfit._kernels.variates cimport fill_normal, gamma, normal

import numpy as np

from mcmcfit._errors import InputError

cdef enum:
    TILE = 16  # patterns with equally many gaps that are worked on together, one to a lane

TILE_SIZE = TILE
SINGULAR = ("The covariance matrix became singular: some columns are linear functions of others in "
            'the rows that have them all. Drop one, or use prior="weak".')


@cython.final
cdef class Completion(Part):
    """Rows grouped by their missing cells, and the scatter matrix of the rows once filled in.

    A row holds its values, 0 where missing, then a 1 for the mean, then padding to whole vectors.
    Pattern g lacks the columns holes[spans[g]:spans[g + 1]], and its lengths[g] rows stand for
    counts[g] of the data. If that is more, they are the data's after a rotation that left the
    others all 0. `observed` is the scatter of the rows as given.

    Tile t is the patterns from tiles[t] up to tiles[t + 1], which have equally many gaps and come
    longest first. Its rows lie in the order of use: every pattern's first, then their second, ...
    """

    def __init__(self, state, /, *, rows, tiles, lengths, spans, holes, counts, observed):
        self.size, self.stride, self.tile_count = len(observed) - 1, rows.shape[1], len(tiles) - 1
        if (self.stride % LANES or self.stride <= self.size or lengths.sum() != len(rows)
                or np.diff(tiles).max(initial=0) > TILE or tiles.max() != len(counts)
                or spans.max() > len(holes) or holes.max(initial=0) >= self.size):
            raise ValueError("the patterns do not fit the rows")
        self.rows, self.observed = self.bind(rows, rows.size), self.bind(observed, observed.size)
        self.tiles, self.row_count = self.bind_ints(tiles, len(tiles)), len(rows)
        self.lengths = self.bind_ints(lengths, len(counts))
        self.spans = self.bind_ints(spans, len(counts) + 1)
        self.holes = self.bind_ints(holes, len(holes))
        self.counts = self.bind_ints(counts, len(counts))
        self.pulls = self.scratch(self.size * self.stride)
        self.sums = self.scratch((self.size + 1) * self.stride)
        self.inverse, most = self.scratch(self.size ** 2), np.diff(spans).max(initial=0)
        self.block, self.products = self.scratch(most ** 2 * TILE), self.scratch(most ** 2 * TILE)
        self.noise, self.cells = self.scratch(most * TILE), self.scratch(most * TILE)

    cdef int complete(self, const double* mean, const double* root, bitgen_t* rng, double* scatter,
                      double* filled) except -1 nogil:
        """Draw the missing cells, or with no `rng` take expectations. `filled` may be NULL."""
        cdef Py_ssize_t i, j, t, first, count, size = self.size, stride = self.stride
        self.set_pulls(mean, root)
        memset(self.sums, 0, (size + 1) * stride * sizeof(double))
        self.log_volume = self.done = 0
        for t in range(self.tile_count):
            first, count = self.tiles[t], self.tiles[t + 1] - self.tiles[t]
            self.factorise(first, count)
            self.complete_rows(first, count, rng, filled)
            self.add_unseen(first, count, rng)
        for i in range(size + 1):
            for j in range(size + 1):
                scatter[i * (size + 1) + j] = self.observed[i * (size + 1) + j] + (
                    self.sums[i * stride + j] + self.sums[j * stride + i])
        return 0

    cdef void set_pulls(self, const double* mean, const double* root) noexcept nogil:
        """Row j is the precision's, then minus its product with the mean."""
        cdef Py_ssize_t i, j, size = self.size
        cdef double* pull
        memset(self.inverse, 0, size * size * sizeof(double))
        for i in range(size):
            self.inverse[i * size + i] = 1
            solve_lower(root, self.inverse + i * size, size)
        for i in range(size):
            pull = self.pulls + i * self.stride
            for j in range(size):
                pull[j] = dot(self.inverse + i * size, self.inverse + j * size, size)
            pull[size] = -dot(pull, <double*>mean, size)

    cdef Py_ssize_t gaps(self, Py_ssize_t g) noexcept nogil:
        return self.spans[g + 1] - self.spans[g]

    cdef int factorise(self, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        """Given the rest of its row, a missing block has the precision's own block as precision."""
        cdef Py_ssize_t i, j, k, g, gaps = self.gaps(first)
        cdef const int* holes = self.holes + self.spans[first]
        cdef double* block = self.block
        cdef double* entry
        cdef int failed = 0
        for i in range(gaps):
            for j in range(i + 1):
                entry = block + (i * gaps + j) * TILE
                for g in range(TILE):
                    entry[g], self.products[(i * gaps + j) * TILE + g] = i == j, 0
                for g in range(count):
                    entry[g] = self.pulls[holes[g * gaps + i] * self.stride + holes[g * gaps + j]]
                for k in range(j):
                    cut_product(entry, block + (i * gaps + k) * TILE,
                                block + (j * gaps + k) * TILE, TILE)
                if j < i:
                    set_product(entry, entry, block + (j * gaps + j) * TILE, TILE)
            for g in range(TILE):
                failed += not entry[g] > 0
                entry[g] = 1 / sqrt(entry[g])
        if failed:
            with gil:
                raise InputError(SINGULAR)
        return 0

    cdef void complete_rows(self, Py_ssize_t first, Py_ssize_t count, bitgen_t* rng,
                            double* filled) noexcept nogil:
        """Each turn takes the next row of every pattern that has one."""
        cdef Py_ssize_t turn, i, g, gaps = self.gaps(first), stride = self.stride
        cdef const int* holes = self.holes + self.spans[first]
        cdef const double* rows
        cdef double* cells = self.cells
        for turn in range(self.lengths[first]):
            while self.lengths[first + count - 1] <= turn:
                count -= 1
            rows = self.rows + self.done * stride
            for i in range(gaps if count < TILE else 0):
                for g in range(TILE):
                    cells[i * TILE + g] = 0
            for g in range(count):
                for i in range(gaps):
                    cells[i * TILE + g] = -padded_dot(self.pulls + holes[g * gaps + i] * stride,
                                                      rows + g * stride, stride)
            forward(self.block, cells, gaps, TILE)
            if rng:
                fill_normal(rng, gaps * count, self.noise)
                for i in range(gaps):
                    add_scaled(cells + i * TILE, 1.0, self.noise + i * count, count)
            self.settle(gaps)
            for g in range(count):
                for i in range(gaps):
                    padded_add(self.sums + holes[g * gaps + i] * stride, cells[i * TILE + g],
                               rows + g * stride, stride)
            for g in range(count if filled else 0):
                for i in range(gaps):
                    filled[(self.done + g) * self.size + holes[g * gaps + i]] = cells[i * TILE + g]
            self.done += count

    cdef void add_unseen(self, Py_ssize_t first, Py_ssize_t count, bitgen_t* rng) noexcept nogil:
        """Finish the holes' own products with the Wishart noise of the rows that were rotated to
        0, or with no `rng` the mean of that noise for all rows."""
        cdef Py_ssize_t i, j, g, gaps = self.gaps(first)
        cdef const int* holes = self.holes + self.spans[first]
        cdef const int* counts = self.counts + first
        cdef Py_ssize_t[TILE] spare
        cdef bint needed = not rng
        cdef double* cells = self.cells
        for g in range(count):
            spare[g] = counts[g] - self.lengths[first + g]
            needed |= spare[g] > 0
        for j in range(gaps if needed else 0):
            memset(cells, 0, gaps * TILE * sizeof(double))
            for g in range(count):
                if not rng:
                    cells[j * TILE + g] = sqrt(counts[g])
                    self.log_volume += counts[g] * log(self.block[(j * gaps + j) * TILE + g])
                elif spare[g] > j:
                    cells[j * TILE + g] = sqrt(2 * gamma(rng, 0.5 * (spare[g] - j)))
                    for i in range(j + 1, gaps):
                        cells[i * TILE + g] = normal(rng)
            self.settle(gaps)
        for i in range(gaps):
            for j in range(i + 1):
                for g in range(count):  # `sums` is later added to its transpose
                    self.sums[holes[g * gaps + i] * self.stride + holes[g * gaps + j]] += (
                        (0.5 if i == j else 1) * self.products[(i * gaps + j) * TILE + g])

    cdef void settle(self, Py_ssize_t gaps) noexcept nogil:
        """Take `cells` from standard units to the data's, and sum their own products."""
        cdef Py_ssize_t i, j
        backward(self.block, self.cells, gaps, TILE)
        for i in range(gaps):
            for j in range(i + 1):
                add_product(self.products + (i * gaps + j) * TILE, self.cells + i * TILE,
                            self.cells + j * TILE, TILE)

    def expected(self, const double[::1] mean, const double[:, ::1] root):
        """The E step's scatter, and half the summed log determinants of the holes' covariances."""
        scatter = np.empty((self.size + 1, self.size + 1))
        cdef double[:, ::1] out = scatter
        self.complete(&mean[0], &root[0, 0], NULL, &out[0, 0], NULL)
        return scatter, self.log_volume

    def drawn(self, const double[::1] mean, const double[:, ::1] root, rng):
        """A row for each of its own, with the missing cells drawn and the others 0."""
        cdef bitgen_t* bits = <bitgen_t*>PyCapsule_GetPointer(
            rng.bit_generator.capsule, "BitGenerator")
        cdef double[:, ::1] scatter = np.empty((self.size + 1, self.size + 1))
        filled = np.zeros((self.row_count + 1, self.size))
        cdef double[:, ::1] out = filled
        with rng.bit_generator.lock, nogil:
            self.complete(&mean[0], &root[0, 0], bits, &scatter[0, 0], &out[0, 0])
        return filled[:self.row_count]


cdef inline double padded_dot(const double* a, const double* b, Py_ssize_t count) noexcept nogil:
    cdef double[LANES] lanes
    cdef Py_ssize_t i, done = LANES
    for i in range(LANES):
        lanes[i] = a[i] * b[i]
    while done < count:
        for i in range(LANES):
            lanes[i] += a[done + i] * b[done + i]
        done += LANES
    return fold(&lanes[0])


cdef inline void padded_add(double* out, double scale, const double* x,
                            Py_ssize_t count) noexcept nogil:
    cdef double[LANES] lanes  # through which the compiler sees that nothing overlaps
    cdef Py_ssize_t i, done = 0
    while done < count:
        for i in range(LANES):
            lanes[i] = out[done + i] + scale * x[done + i]
        for i in range(LANES):
            out[done + i] = lanes[i]
        done += LANES
