"""The probit likelihood of a table of binary cells, dense or sparse, in any number of factors."""

cimport cython
from libc.math cimport log
from libc.stdint cimport uint32_t

from mcmcfit._kernels.linalg cimport padded
from mcmcfit._kernels.probit_lines cimport (
    SPAN, VECTOR, apply_votes, few_term_slopes, many_term_slopes, predict, sum_log_phi,
)
from mcmcfit._kernels.vecmath cimport log_phi, real

import numpy as np

cdef enum:
    PARTNER = 0x3FFFFFFF

WIDEST_PANEL, WORD_VOTES = SPAN, VECTOR


cdef struct Panel:
    int lines
    int partners
    int first  # of consecutive partners; or -1, and each word's low bits name its own


cdef struct Side:  # the subjects or the items: one row of `stride` values for each
    const double* values
    double* slopes
    Py_ssize_t stride


@cython.final
cdef class Cells(Part):
    """P(yes) = Phi(loadings[item, 0] + loadings[item, 1:] @ scores[subject]).

    Both tables are row-major. The cells come in `panels`, each a few `lines` (subjects if
    `items_across`, else items) by up to SPAN partners, along which the loops vectorise. A sparse
    table has one line to a panel. A partner's votes on 16 lines share one of the `words`, first
    line highest: 01 is yes, 11 is no and 00 is missing. `models/measurement/_cells.py` packs them.
    """

    def __init__(self, state, /, *, Py_ssize_t subjects, Py_ssize_t items, Py_ssize_t factors,
                 Py_ssize_t observed, bint items_across, panels, lines, words):
        self.subjects, self.items, self.factors = subjects, items, factors
        self.observed, self.items_across = observed, items_across
        self.panel_count = len(panels)
        heights, widths = np.asarray(panels, np.int64).T[:2]
        self.panels = self.bind_ints(panels, 3 * len(panels))
        self.lines = self.bind_ints(lines, heights.sum())
        self.words = <uint32_t*>self.address(
            words, np.uint32, -(-heights // VECTOR) @ -(-widths // VECTOR) * VECTOR)
        self.across, self.along = self.scratch((factors + 1) * SPAN), self.scratch(factors + 1)
        self.float_across = self.scratch_floats((factors + 1) * SPAN)
        self.float_sums = self.scratch_floats((factors + 1) * SPAN)
        self.float_along = self.scratch_floats(factors + 1)

    cdef double log_likelihood(self, const double* scores, const double* loadings) noexcept nogil:
        return self.tally(scores, loadings, NULL)

    cdef double tally(self, const double* scores, const double* loadings,
                      double* by_subject) noexcept nogil:
        """The log likelihood. Or, given `by_subject`, add to it each one's own plus a constant."""
        cdef Py_ssize_t _, i, line, width, slots = 0, terms = self.factors + 1
        cdef Side subjects = Side(scores, NULL, terms - 1), items = Side(loadings, NULL, terms)
        cdef Side down = subjects if self.items_across else items
        cdef Side across = items if self.items_across else subjects
        cdef const Panel* panel = <Panel*>self.panels
        cdef const int* lines = self.lines
        cdef const uint32_t* words = self.words
        cdef double total = 0
        cdef double[SPAN] eta
        for _ in range(self.panel_count):
            width = padded(panel.partners, VECTOR)
            load_partners(self.across, across, words, panel, terms)
            for line in range(panel.lines):
                load_halves(self.along, down, lines[line], terms)
                predict(&eta[0], self.across, self.along, terms, width)
                apply_votes(&eta[0], width, words + line // VECTOR * width, line % VECTOR)
                if by_subject == NULL:
                    total += sum_log_phi(&eta[0], width)
                elif self.items_across:
                    by_subject[lines[line]] += sum_log_phi(&eta[0], width)
                else:
                    for i in range(width):
                        eta[i] = log_phi(eta[i])
                    scatter(by_subject, &eta[0], 1, words, panel)
            slots += width * panel.lines
            words += width * (padded(panel.lines, VECTOR) // VECTOR)
            lines, panel = lines + panel.lines, panel + 1
        return total + (slots - self.observed) * log(2)  # each empty slot has added log Phi(0)

    cdef void add_force(self, const double* scores, const double* loadings, double* by_score,
                        double* by_loading) noexcept nogil:
        """Add the gradient, good to about 1e-4 a cell, to tables of the same shapes."""
        cdef Py_ssize_t terms = self.factors + 1
        cdef Side subjects = Side(scores, by_score, terms - 1)
        cdef Side items = Side(loadings, by_loading, terms)
        cdef Side down = subjects if self.items_across else items
        cdef Side across = items if self.items_across else subjects
        cdef const Panel* panel = <Panel*>self.panels
        cdef const int* lines = self.lines
        cdef const uint32_t* words = self.words
        cdef float* values = self.float_across
        cdef float* sums = self.float_sums
        cdef float* halves = self.float_along
        cdef Py_ssize_t _, i, k, line, width, ones = terms - down.stride
        cdef const uint32_t* votes
        for _ in range(self.panel_count):
            width = padded(panel.partners, VECTOR)
            load_partners(values, across, words, panel, terms)
            for k in range(terms):
                for i in range(width):
                    sums[k * SPAN + i] = 0
            for line in range(panel.lines):
                load_halves(halves, down, lines[line], terms)
                votes = words + line // VECTOR * width
                if terms == 2:
                    few_term_slopes(values, sums, halves, 2, ones, width, votes, line % VECTOR)
                elif terms == 3:
                    few_term_slopes(values, sums, halves, 3, ones, width, votes, line % VECTOR)
                else:
                    many_term_slopes(values, sums, halves, terms, width, votes, line % VECTOR)
                for k in range(down.stride):
                    down.slopes[lines[line] * down.stride + k] += 0.5 * halves[ones + k]
            store_partners(sums + (terms - across.stride) * SPAN, across, words, panel)
            words += width * (padded(panel.lines, VECTOR) // VECTOR)
            lines, panel = lines + panel.lines, panel + 1

    def log_likelihood_at(self, scores, loadings):
        cdef const double[:, ::1] left = self._table(scores, self.subjects, self.factors)
        cdef const double[:, ::1] right = self._table(loadings, self.items, self.factors + 1)
        return self.log_likelihood(&left[0, 0], &right[0, 0])

    def force_at(self, scores, loadings):
        """The force on the scores and on the loadings."""
        cdef const double[:, ::1] left = self._table(scores, self.subjects, self.factors)
        cdef const double[:, ::1] right = self._table(loadings, self.items, self.factors + 1)
        forces = np.zeros_like(left), np.zeros_like(right)
        cdef double[:, ::1] by_score = forces[0], by_loading = forces[1]
        self.add_force(&left[0, 0], &right[0, 0], &by_score[0, 0], &by_loading[0, 0])
        return forces

    def _table(self, values, rows, columns):
        return np.ascontiguousarray(values, float).reshape(rows, columns)


cdef inline void load_halves(real* out, Side side, Py_ssize_t row, Py_ssize_t terms) noexcept nogil:
    """Half of one line's terms, since votes are read as +-2. A subject's first term is 1."""
    cdef Py_ssize_t k
    out[0] = 0.5
    for k in range(side.stride):
        out[terms - side.stride + k] = <real>(0.5 * side.values[row * side.stride + k])


cdef inline void load_partners(real* out, Side side, const uint32_t* words, const Panel* panel,
                               Py_ssize_t terms) noexcept nogil:
    """Each term's values for a panel's partners, SPAN apart. Nothing else writes to `out`."""
    cdef Py_ssize_t i, k
    if side.stride < terms:
        if out[0] != 1:
            for i in range(SPAN):
                out[i] = 1
        out += SPAN
    for k in range(side.stride):  # an infinity left by a divergence would spoil the empty slots
        for i in range(VECTOR):
            out[k * SPAN + padded(panel.partners, VECTOR) - VECTOR + i] = 0
    if side.stride == 1:  # a constant stride lets the loops vectorise
        gather(out, side.values, 1, words, panel)
    elif side.stride == 2:
        gather(out, side.values, 2, words, panel)
    elif side.stride == 3:
        gather(out, side.values, 3, words, panel)
    else:
        gather(out, side.values, side.stride, words, panel)


cdef inline void gather(real* out, const double* rows, Py_ssize_t stride, const uint32_t* words,
                        const Panel* panel) noexcept nogil:
    cdef Py_ssize_t i, k, count = panel.partners, first = panel.first
    if first >= 0:
        for i in range(count):
            for k in range(stride):
                out[k * SPAN + i] = <real>rows[(first + i) * stride + k]
    else:
        for i in range(count):
            for k in range(stride):
                out[k * SPAN + i] = <real>rows[(words[i] & PARTNER) * stride + k]


cdef inline void store_partners(const float* sums, Side side, const uint32_t* words,
                                const Panel* panel) noexcept nogil:
    if side.stride == 1:
        scatter(side.slopes, sums, 1, words, panel)
    elif side.stride == 2:
        scatter(side.slopes, sums, 2, words, panel)
    elif side.stride == 3:
        scatter(side.slopes, sums, 3, words, panel)
    else:
        scatter(side.slopes, sums, side.stride, words, panel)


cdef inline void scatter(double* rows, const real* sums, Py_ssize_t stride, const uint32_t* words,
                         const Panel* panel) noexcept nogil:
    cdef Py_ssize_t i, k, count = panel.partners, first = panel.first
    if first >= 0:
        for i in range(count):
            for k in range(stride):
                rows[(first + i) * stride + k] += sums[k * SPAN + i]
    else:
        for i in range(count):
            for k in range(stride):
                rows[(words[i] & PARTNER) * stride + k] += sums[k * SPAN + i]
