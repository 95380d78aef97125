"""Sweeps of a Potts lattice, whose log density is beta * equal pairs + the labels' fields.

Sites are numbered along padded rows of an odd `stride`, so a site's parity is its colour on the
chequerboard. Arrays are indexed by slot: all even sites, then all odd ones. The four neighbours of
a run of slots are then four runs of the other colour, and a half sweep is one plain vector loop.
"""

from libc.math cimport expm1

from mcmcfit._kernels.variates cimport uniform
from mcmcfit._kernels.vecmath cimport at_least, decay

import numpy as np

ABSENT_LABEL = ABSENT


cdef class Lattice(Part):
    """The state's "labels", a byte for each slot, under a `field` of (label, slot) or none."""

    def __init__(self, state, /, *, Py_ssize_t q, Py_ssize_t stride, field=None):
        labels = state["labels"] = np.require(state["labels"], np.uint8, ["C", "W"])
        self.q, self.stride, self.size = q, stride, labels.size
        self.half, self.reach = self.size // 2, (stride + 1) // 2
        sides = labels.reshape(2, self.half)
        margins = sides[:, :self.reach], sides[:, self.half - self.reach:]
        if stride % 2 == 0 or np.any(np.not_equal(margins, ABSENT)):
            raise ValueError("the lattice needs an odd stride and an empty margin")
        self.labels = <uint8_t*>self.address(labels, np.uint8, self.size)
        if field is not None:
            self.field = <float*>self.bind_floats(np.array(field, np.float32), q * self.size)
        self.energy = self.scratch_floats(q * CHUNK)

    cdef uint8_t* scratch_bytes(self, Py_ssize_t size) except? NULL:
        return <uint8_t*>self.scratch(size // 8 + 1)

    cdef int prepare_clusters(self) except -1:
        self.flat, self.bonds = self.scratch_bytes(self.size), self.scratch_bytes(self.size)
        self.parent = <int*>self.scratch_floats(self.size)
        self.listed = <int*>self.scratch_floats(self.size + 1)
        if self.field:
            self.cluster_field = self.scratch(self.q * self.size)
        return 0

    cdef void load_field(self, Py_ssize_t slot, Py_ssize_t count) noexcept nogil:
        """Write each label's field at `count` slots to its row of `energy`."""
        cdef Py_ssize_t i, k
        cdef float* row
        for k in range(self.q):
            row = self.energy + k * CHUNK
            if self.field:
                memcpy(row, self.field + k * self.size + slot, count * sizeof(float))
            else:
                for i in range(count):
                    row[i] = 0

    cdef void gibbs(self, double beta, bitgen_t* rng, bint odd_first=False) noexcept nogil:
        """Redraw each site given its neighbours, one colour after the other."""
        cdef Py_ssize_t turn, colour, first, count, end = self.half - self.reach
        for turn in range(2):
            colour, first = turn ^ odd_first, self.reach
            while first < end:
                count = min(CHUNK, end - first)
                self.load_field(colour * self.half + first, count)
                redraw(self.labels + colour * self.half + first,
                       self.labels + (1 - colour) * self.half + colour + first,
                       self.reach, self.energy, self.q, count, <float>beta, rng)
                first += CHUNK
        self.work += self.size * (1 + 0.15 * self.q)

    cdef void swendsen_wang(self, double beta, bitgen_t* rng) noexcept nogil:
        """Bond equal neighbours with chance 1 - exp(-beta), and give each cluster a new label."""
        cdef uint32_t[2 * CHUNK] words
        cdef uint32_t limit = <uint32_t>(-expm1(-beta) * 4294967295.0)
        cdef Py_ssize_t i, count, first = 0, stride = self.stride, end = self.size - stride
        cdef const uint8_t* flat
        cdef uint8_t* bonds
        self.flatten()
        while first < end:
            count, flat, bonds = min(CHUNK, end - first), self.flat + first, self.bonds + first
            fill_words(rng, words, 2 * count)
            for i in range(count):
                bonds[i] = (flat[i] != ABSENT) * (
                    RIGHT * ((flat[i] == flat[i + 1]) & (words[i] < limit))
                    + DOWN * ((flat[i] == flat[i + stride]) & (words[count + i] < limit)))
            first += CHUNK
        if self.field:
            self.colour_by_field(self.join(self.bonds), rng)
        else:
            self.colour_evenly(self.join(self.bonds), rng)
        self.paint()
        self.work += self.size * (15 if self.field else 7)

    cdef int perfect(self, double beta, bitgen_t* rng) except -1 nogil:
        """Replace the labels with an exact draw and return 1, or return 0 on giving up."""
        return 0

    cdef void flatten(self) noexcept nogil:
        """Copy the labels to `flat`, in the order of sites."""
        cdef Py_ssize_t i, half = self.half
        cdef const uint8_t* labels = self.labels
        cdef uint8_t* flat = self.flat
        for i in range(half):
            flat[2 * i], flat[2 * i + 1] = labels[i], labels[half + i]

    cdef Py_ssize_t join(self, const uint8_t* bonds) noexcept nogil:
        """Point each site's `parent` at the first of its cluster; list and count those roots."""
        cdef int* parent = self.parent
        cdef int* listed = self.listed
        cdef int i, a, b, run = 0, count = 0, size = self.size, stride = self.stride
        for i in range(1, size):
            run += (i - run) & ((bonds[i - 1] & RIGHT) - 1)
            parent[i] = run
        for i in range(1, size - stride):
            listed[count] = i
            # A bond that closes a square joins nothing new.
            count += (bonds[i] >> 1) & 1 & ~(bonds[i - 1] & (bonds[i - 1] >> 1)
                                             & bonds[i - 1 + stride])
        for i in range(count):
            a, b = root_of(parent, listed[i]), root_of(parent, listed[i] + stride)
            parent[max(a, b)] = parent[listed[i]] = parent[listed[i] + stride] = min(a, b)
        count = 0
        for i in range(size):
            parent[i] = a = parent[parent[i]]
            listed[count] = i
            count += (a == i) & (self.flat[i] != ABSENT)
        return count

    cdef void colour_evenly(self, Py_ssize_t clusters, bitgen_t* rng) noexcept nogil:
        cdef uint32_t[CHUNK] words
        cdef Py_ssize_t i, count, first = 0
        cdef uint64_t q = self.q
        cdef uint8_t* flat = self.flat
        cdef const int* roots = self.listed
        while first < clusters:
            count = min(CHUNK, clusters - first)
            fill_words(rng, words, count)
            for i in range(count):
                flat[roots[first + i]] = (words[i] * q) >> 32
            first += CHUNK

    cdef void colour_by_field(self, Py_ssize_t clusters, bitgen_t* rng) noexcept nogil:
        cdef Py_ssize_t i, k, label, q = self.q, size = self.size, half = self.half
        cdef double* sums
        cdef double top, total
        for i in range(size):
            sums = self.cluster_field + self.parent[i] * q
            for k in range(q):
                sums[k] = sums[k] * (self.parent[i] != i) + self.field[k * size + slot_of(i, half)]
        for i in range(clusters):
            sums = self.cluster_field + self.listed[i] * q
            top, total, label = sums[0], 0, 0
            for k in range(q):
                top = max(top, sums[k])
            for k in range(q):
                total += decay(top - sums[k])
                sums[k] = total
            total *= uniform(rng)
            for k in range(q - 1):
                label += sums[k] <= total
            self.flat[self.listed[i]] = label

    cdef void paint(self) noexcept nogil:
        """Give every site the label that its root has in `flat`."""
        cdef Py_ssize_t i, half = self.half
        cdef uint8_t* labels = self.labels
        cdef const uint8_t* flat = self.flat
        cdef const int* parent = self.parent
        for i in range(half):
            labels[i], labels[half + i] = flat[parent[2 * i]], flat[parent[2 * i + 1]]

    cdef double equal_pairs(self) noexcept nogil:
        cdef const uint8_t* own = self.labels
        cdef const uint8_t* other = self.labels + self.half
        cdef Py_ssize_t i, reach = self.reach
        cdef int total = 0
        for i in range(reach, self.half - reach):
            total += matches(other + i, reach, own[i]) * <uint8_t>(own[i] != ABSENT)
        return total


cdef inline uint8_t matches(const uint8_t* near, Py_ssize_t reach, uint8_t label) noexcept nogil:
    return ((near[0] == label) + ((near - 1)[0] == label)
            + ((near - reach)[0] == label) + (near[reach - 1] == label))


cdef inline int root_of(int* parent, int site) noexcept nogil:
    # Nearly every path is this short, and the loop's branch is then well predicted.
    site = parent[parent[site]]
    while parent[site] != site:
        parent[site] = parent[parent[site]]
        site = parent[site]
    return site


cdef inline void redraw(uint8_t* own, const uint8_t* near, Py_ssize_t reach, float* energy,
                        Py_ssize_t q, Py_ssize_t count, float beta, bitgen_t* rng) noexcept nogil:
    """Draw `count` labels of one colour, whose fields are in `energy`."""
    cdef uint32_t[CHUNK] words
    cdef uint8_t[CHUNK] alike
    cdef float[CHUNK] top
    cdef float[CHUNK] total
    cdef int[CHUNK] label
    cdef float* row
    cdef Py_ssize_t i, k
    fill_words(rng, words, count)
    for i in range(count):
        top[i], total[i], label[i] = <float>-3e38, 0, 0
    for k in range(q):
        row = energy + k * CHUNK
        for i in range(count):
            alike[i] = matches(near + i, reach, <uint8_t>k)
        for i in range(count):
            row[i] += beta * <float>alike[i]
            top[i] = at_least(top[i], row[i])
    for k in range(q):
        row = energy + k * CHUNK
        for i in range(count):
            total[i] += decay(top[i] - row[i])
            row[i] = total[i]
    for i in range(count):
        total[i] *= unit_float(words[i])
    for k in range(q - 1):
        row = energy + k * CHUNK
        for i in range(count):
            label[i] += row[i] < total[i]
    for i in range(count):
        own[i] = <uint8_t>label[i] | <uint8_t>(ABSENT * (own[i] == ABSENT))
