# A bounding chain (Huber 2004): each site of a lattice carries, as bits, the labels it may have.

from libc.stdint cimport uint8_t, uint32_t

from mcmcfit._kernels.lattice cimport ABSENT, CHUNK, Lattice, fill_words, unit_float
from mcmcfit._kernels.variates cimport bitgen_t
from mcmcfit._kernels.vecmath cimport at_least, at_most, vlog


cdef inline void site_noise(Lattice lattice, float* noise, bitgen_t* rng) noexcept nogil:
    """Each label's field plus Gumbel noise, less label 0's: the largest energy then wins."""
    cdef uint32_t[CHUNK] words
    cdef float[CHUNK] base
    cdef float* out
    cdef const float* energy = lattice.energy
    cdef Py_ssize_t i, k, count, first = 0
    while first < lattice.size:
        count = min(CHUNK, lattice.size - first)
        lattice.load_field(first, count)
        fill_words(rng, words, count)
        for i in range(count if lattice.q > 2 else 0):
            base[i] = vlog(unit_float(words[i]))
        for k in range(1, lattice.q):
            out = noise + (k - 1) * lattice.size + first
            if lattice.q == 2:  # the difference of two Gumbels is logistic
                for i in range(count):
                    out[i] = unit_float(words[i]) / (<float>1 - unit_float(words[i]))
            else:
                fill_words(rng, words, count)
                for i in range(count):
                    out[i] = base[i] / vlog(unit_float(words[i]))
            for i in range(count):
                out[i] = vlog(out[i]) + (energy[k * CHUNK + i] - energy[i])
        first += CHUNK
    lattice.work += lattice.size * (lattice.q - 1)


cdef inline void allow_all(Lattice lattice, uint32_t* sets) noexcept nogil:
    cdef uint32_t every = <uint32_t>0xFFFFFFFF >> (32 - lattice.q)
    cdef const uint8_t* labels = lattice.labels
    cdef Py_ssize_t i
    for i in range(lattice.size):
        sets[i] = every * (labels[i] != ABSENT)


cdef inline void sweep_sets(Lattice lattice, uint32_t* sets, const float* noise,
                            float beta) noexcept nogil:
    cdef Py_ssize_t colour, first, half = lattice.half, reach = lattice.reach
    for colour in range(2):
        first = reach
        while first < half - reach:
            narrow(sets + colour * half + first, sets + (1 - colour) * half + colour + first, reach,
                   noise + colour * half + first, lattice.size, lattice.energy, lattice.q,
                   min(CHUNK, half - reach - first), beta)
            first += CHUNK
    lattice.work += 0.3 * lattice.size * lattice.q


cdef inline bint decide(Lattice lattice, const uint32_t* sets) noexcept nogil:
    """Whether just one label is left at each site; if so, the lattice takes them."""
    cdef Py_ssize_t i, label, size = lattice.size
    cdef uint8_t* labels = lattice.labels
    cdef uint32_t undecided = 0
    for i in range(size):
        undecided |= sets[i] & (sets[i] - 1)
    for label in range(0 if undecided else lattice.q):
        for i in range(size):
            labels[i] = <uint8_t>label if sets[i] == <uint32_t>1 << label else labels[i]
    return not undecided


cdef inline void narrow(uint32_t* own, const uint32_t* near, Py_ssize_t reach, const float* noise,
                        Py_ssize_t size, float* highest, Py_ssize_t q, Py_ssize_t count,
                        float beta) noexcept nogil:
    """Keep each label whose highest possible energy beats the best of the lowest ones."""
    cdef float[CHUNK] best
    cdef uint32_t[CHUNK] kept
    cdef const uint32_t* left = near - 1
    cdef const uint32_t* above = near - reach
    cdef const uint32_t* below = near + reach - 1
    cdef const float* own_noise
    cdef float* row
    cdef float sure, maybe, low, scale
    cdef uint32_t bit
    cdef Py_ssize_t i, k
    for i in range(count):
        best[i], kept[i] = <float>-3e38, 0
    for k in range(q):
        bit, row = <uint32_t>1 << k, highest + k * CHUNK
        own_noise, scale = noise + max(k - 1, 0) * size, k > 0
        for i in range(count):
            sure = beta * <float>((near[i] == bit) + (left[i] == bit)
                                  + (above[i] == bit) + (below[i] == bit))
            maybe = beta * <float>((near[i] & bit != 0) + (left[i] & bit != 0)
                                   + (above[i] & bit != 0) + (below[i] & bit != 0))
            row[i] = scale * own_noise[i] + at_least(sure, maybe)
            low = scale * own_noise[i] + at_most(sure, maybe)
            kept[i] = bit if low > best[i] else kept[i]
            best[i] = at_least(best[i], low)
    for k in range(q):
        bit, row = <uint32_t>1 << k, highest + k * CHUNK
        for i in range(count):
            kept[i] |= bit * (row[i] > best[i])
    for i in range(count):
        own[i] = kept[i] * (own[i] != 0)
