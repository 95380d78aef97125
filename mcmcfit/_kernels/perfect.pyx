"""Exact draws of a Potts lattice, by coupling from the past (Propp and Wilson 1996)."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport expm1
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcmp, memcpy, memset

from mcmcfit._kernels.bounding cimport allow_all, decide, site_noise, sweep_sets
from mcmcfit._kernels.lattice cimport ABSENT, CHUNK, DOWN, RIGHT, Lattice, fill_words, slot_of
from mcmcfit._kernels.variates cimport bitgen_t, uniform

import numpy as np

cdef enum:
    GHOST = 4  # a bond to an extra site that holds the label which the field favours
    IF_CONNECTED = 3  # the shift to the noise's bits for bonds that open only within a cluster
    MOST_NOISE = 1 << 29  # bytes

# Below this beta, two labels coalesce sooner as sites than as bonds.
cdef double WEAK_COUPLING = 0.75


@cython.final
cdef class Perfect(Lattice):
    """Runs every start at once from ever further back, on the same noise, until all end alike.

    The random-cluster form is monotone, and coalesces at and above the critical point too. It
    needs beta >= 0 and a field that favours one label only. Otherwise each site carries the set of
    labels that it may have, a bounding chain (Huber 2004), which is slow under strong coupling.
    It gives up beyond `most_sweeps`.
    """

    cdef Py_ssize_t most_sweeps, room, favoured
    cdef double* depth
    cdef uint8_t* noise
    cdef uint8_t* possible
    cdef uint8_t* upper
    cdef uint32_t* sets
    cdef uint32_t* marks
    cdef uint32_t mark
    cdef int* queues

    def __init__(self, state, /, *, q, stride, Py_ssize_t most_sweeps, field=None):
        Lattice.__init__(self, state, q=q, stride=stride, field=field)
        self.most_sweeps = most_sweeps
        self.room = min(most_sweeps * 4 * (self.q - 1) * self.size, MOST_NOISE)
        # Pages that are never written take no memory.
        self.noise = <uint8_t*>self.address(np.empty(self.room, np.uint8), np.uint8, self.room)
        self.depth = self.carried("coupling_depth", 1)
        self.possible, self.upper = self.scratch_bytes(self.size), self.scratch_bytes(self.size)
        self.sets = <uint32_t*>self.scratch_floats(self.size)
        self.marks = <uint32_t*>self.scratch_floats(self.size)
        self.queues = <int*>self.scratch_floats(2 * self.size)

    cdef int perfect(self, double beta, bitgen_t* rng) except -1 nogil:
        cdef bint bonded = (beta >= (WEAK_COUPLING if self.q == 2 else 0)
                            and self.favours_one_label())
        cdef Py_ssize_t width = self.size * (1 if bonded else 4 * (self.q - 1))
        cdef Py_ssize_t most = min(self.most_sweeps, self.room // width)
        cdef Py_ssize_t drawn = 0, depth = min(max(<Py_ssize_t>self.depth[0], 2), most)
        if bonded:
            self.list_bonds()
        while drawn < depth:
            while drawn < depth:
                if bonded:
                    self.bond_noise(self.noise + drawn * width, beta, rng)
                else:
                    site_noise(self, <float*>(self.noise + drawn * width), rng)
                drawn += 1
                self.heed_interrupts()
            if self.couple_bonds(depth) if bonded else self.couple_sites(depth, <float>beta):
                # Any first depth gives the same draw, so the next may begin near this one.
                self.depth[0] = 0.85 * max(self.depth[0], depth)
                if bonded:
                    self.label_clusters(rng)
                return 1
            depth = min(2 * depth, most)
        return 0

    cdef int heed_interrupts(self) except -1 nogil:
        if self.size > 1 << 15:
            with gil:
                PyErr_CheckSignals()
        return 0

    cdef bint favours_one_label(self) noexcept nogil:
        """Whether all labels but one, `favoured`, have the same and no greater field."""
        cdef Py_ssize_t i, k, label, size = self.size
        cdef const float* field = self.field
        cdef float rest
        cdef bint fits
        if field == NULL:
            return True
        for label in range(self.q):
            self.favoured, fits = label, True
            for k in range(self.q):
                for i in range(size):
                    rest = field[(label == 0) * size + i]
                    fits &= (field[k * size + i] == rest) | (
                        (k == label) & (field[k * size + i] > rest))
            if fits:
                return True
        return False

    cdef void list_bonds(self) noexcept nogil:
        cdef Py_ssize_t i
        cdef const uint8_t* flat = self.flat
        self.flatten()
        for i in range(self.size - self.stride):
            self.possible[i] = (flat[i] != ABSENT) * (
                RIGHT * (flat[i + 1] != ABSENT) + DOWN * (flat[i + self.stride] != ABSENT)
                + GHOST * (self.field != NULL))

    cdef void bond_noise(self, uint8_t* noise, double beta, bitgen_t* rng) noexcept nogil:
        """For each bond, whether it opens regardless, and whether it opens within a cluster."""
        cdef uint32_t[2 * CHUNK] words
        cdef double chance = -expm1(-beta), u
        cdef uint32_t within = <uint32_t>(4294967295.0 * chance)
        cdef uint32_t always = <uint32_t>(4294967295.0 * bridging(chance, self.q))
        cdef Py_ssize_t i, slot, count, first = 0, size = self.size
        cdef const uint8_t* possible = self.possible
        while first < size:
            count = min(CHUNK, size - first)
            fill_words(rng, words, 2 * count)
            for i in range(count):
                noise[first + i] = (possible[first + i] | possible[first + i] << IF_CONNECTED) & (
                    RIGHT * fate(words[i] < always, words[i] < within)
                    + DOWN * fate(words[count + i] < always, words[count + i] < within))
            first += CHUNK
        for i in range(size if self.field else 0):
            if possible[i] & GHOST:
                slot, u = slot_of(i, self.half), uniform(rng)
                chance = -expm1(self.field[(self.favoured == 0) * size + slot]
                                - self.field[self.favoured * size + slot])
                noise[i] |= GHOST * fate(u < bridging(chance, self.q), u < chance)
        self.work += size * (12 if self.field else 2)

    cdef int couple_bonds(self, Py_ssize_t depth) except -1 nogil:
        """Sweep from all bonds open and from all closed; true if both end as `bonds`."""
        cdef uint8_t* upper = self.upper
        cdef uint8_t* lower = self.bonds
        cdef const uint8_t* noise
        cdef Py_ssize_t site, sweep, turn, size = self.size
        cdef uint8_t bond
        cdef bint met = False
        memcpy(upper, self.possible, size)
        memset(lower, 0, size)
        for sweep in range(depth - 1, -1, -1):
            noise = self.noise + sweep * size
            for site in range(size):
                if site & 0xFFFF == 0xFFFF:
                    self.heed_interrupts()
                if noise[site] >> IF_CONNECTED == 0:
                    upper[site] = lower[site] = noise[site]
                    continue
                for turn in range(3):
                    bond = 1 << turn
                    upper[site] = upper[site] & ~bond | noise[site] & bond
                    lower[site] = lower[site] & ~bond | noise[site] & bond
                    if noise[site] >> IF_CONNECTED & bond:
                        if self.connected(lower, site, bond):
                            upper[site] |= bond
                            lower[site] |= bond
                        elif not met and self.connected(upper, site, bond):
                            upper[site] |= bond
            met = memcmp(upper, lower, size) == 0
            self.work += 8 * size
            self.heed_interrupts()
        return met

    cdef bint connected(self, const uint8_t* bonds, int site, uint8_t bond) noexcept nogil:
        """Whether a closed bond's ends share a cluster. They search in turn, so that the cost is
        that of the smaller cluster; an end that reaches the ghost waits there."""
        cdef int stride = self.stride, side = 1, at, turn, fresh
        cdef int[4] near
        cdef int[4] is_open
        cdef int* heads[2]
        cdef int* tails[2]
        cdef bint[2] grounded
        cdef uint32_t* marks = self.marks
        cdef bint found = False
        if self.mark > 1 << 30:
            memset(marks, 0, self.size * sizeof(uint32_t))
            self.mark = 0
        self.mark += 2
        cdef uint32_t mark = self.mark
        grounded[0], grounded[1] = False, bond == GHOST
        for turn in range(2 - grounded[1]):
            heads[turn] = self.queues + turn * self.size
            tails[turn] = heads[turn] + 1
            heads[turn][0] = site + turn * (1 if bond == RIGHT else stride)
            marks[heads[turn][0]] = mark + turn
        while not (found or (grounded[0] and grounded[1])):
            side ^= not grounded[side ^ 1]
            if heads[side] == tails[side]:
                return False
            at = heads[side][0]
            heads[side] += 1
            grounded[side] = bonds[at] & GHOST
            near[0], near[1], near[2], near[3] = at + 1, at + stride, at - 1, at - stride
            is_open[0], is_open[1] = bonds[at] & 1, bonds[at] >> 1 & 1
            is_open[2], is_open[3] = bonds[at - 1] & 1, bonds[at - stride] >> 1 & 1
            for turn in range(4):
                found |= is_open[turn] & (marks[near[turn]] == mark + (side ^ 1))
                fresh = is_open[turn] & (marks[near[turn]] < mark)
                marks[near[turn]] = max(marks[near[turn]], (mark + side) * fresh)
                tails[side][0] = near[turn]
                tails[side] += fresh
            self.work += 7
        return True

    cdef void label_clusters(self, bitgen_t* rng) noexcept nogil:
        cdef Py_ssize_t i
        self.colour_evenly(self.join(self.bonds), rng)
        for i in range(self.size):
            if self.bonds[i] & GHOST:
                self.flat[self.parent[i]] = self.favoured
        self.paint()

    cdef int couple_sites(self, Py_ssize_t depth, float beta) except -1 nogil:
        """Sweep from every label being possible; true if one is left at each site."""
        cdef Py_ssize_t sweep
        allow_all(self, self.sets)
        for sweep in range(depth - 1, -1, -1):
            sweep_sets(self, self.sets, <float*>self.noise + sweep * (self.q - 1) * self.size, beta)
            self.heed_interrupts()
        return decide(self, self.sets)


cdef inline double bridging(double chance, Py_ssize_t q) noexcept nogil:
    """The chance that a bond opens when it would join two clusters."""
    return chance / (chance + q * (1 - chance))


cdef inline uint8_t fate(bint always, bint within) noexcept nogil:
    return always + ((within - always) << IF_CONNECTED)
