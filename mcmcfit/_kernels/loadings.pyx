"""A factor model's parameters as the sampler has them, and their prior."""

cimport cython
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memset

from mcmcfit._kernels.linalg cimport dot
from mcmcfit._kernels.vecmath cimport vexp, vlog


@cython.final
cdef class Loadings(Part):
    """A point is the `free` entries of: a table, each variable's error variance, and the gaps.

    The table is (variable, intercept and loadings), continuous variables first. Its other cells
    are `fixed`. Variable j's gaps between cutpoints run from `edges[j]` to `edges[j + 1]`. A
    variance or gap is knee * exp(bend * asinh(coordinate)): nearly linear where the data bound it,
    and stretched towards zero, so that one step size suits both.

    An ordinal variable's error variance is really 1, and all its parameters then grow together as
    it nears a factor. So it is given a free variance, whose root is the unit of its coordinates,
    and instead its `extent` is held near 1 by a working prior of that `stiffness` (Meng and van Dyk
    1999). The prior is on `table` and `cutpoints`, which are without those units.

    `scaled` is the table that keeps them, with intercepts measured from `middles` @ gaps.
    """

    def __init__(self, state, /, *, fixed, free, edges, Py_ssize_t continuous, mean, precision,
                 gauge, shapes, scales, double gap_rate, knees, bends, middles, spans, shares,
                 double growth, stiffness):
        self.variables, self.terms = fixed.shape
        self.continuous, self.cells, self.gaps = continuous, fixed.size, edges[self.variables]
        self.size, self.count = self.cells + self.variables + self.gaps, len(free)
        self.free, self.gap_rate, self.growth = self.bind_ints(free, self.count), gap_rate, growth
        self.edges = self.bind_ints(edges, self.variables + 1)
        self.fixed, self.gauge = self.bind(fixed, self.cells), gauge and gauge.build(state)
        self.mean, self.precision = self.bind(mean, self.cells), self.bind(precision, self.cells)
        self.shapes = self.bind(shapes, self.variables)
        self.scales = self.bind(scales, self.variables)
        self.knees = self.bind(knees, self.variables + self.gaps)
        self.bends = self.bind(bends, self.variables + self.gaps)
        self.shares = self.bind(shares, self.variables)
        self.stiffness = self.bind(stiffness, self.variables)
        self.middles, self.spans = self.bind(middles, self.gaps), self.bind(spans, self.gaps)
        self.coded, self.by_coded = self.scratch(self.size), self.scratch(self.size)
        self.variances = self.scratch(self.variables + self.gaps)
        self.gap_sizes, self.units = self.variances + self.variables, self.scratch(self.variables)
        self.table, self.by_table = self.scratch(self.cells), self.scratch(self.cells)
        self.scaled, self.by_scaled = self.scratch(self.cells), self.scratch(self.cells)
        self.cutpoints, self.by_cutpoints = self.scratch(self.gaps), self.scratch(self.gaps)
        self.by_log_variances = self.scratch(self.variables)

    cdef void unpack(self, const double* point) noexcept nogil:
        cdef Py_ssize_t i, j, terms = self.terms
        cdef const double* coded = self.coded + self.cells
        cdef double* positives = self.variances
        cdef const double* gaps = self.gap_sizes
        cdef const double* knees = self.knees
        cdef const double* bends = self.bends
        cdef double size, unit, inverse, cutpoint
        for i in range(self.count):
            self.coded[self.free[i]] = point[i]
        if self.gauge is not None:
            self.gauge.hold(self.coded)
        for i in range(self.variables + self.gaps):
            size = vlog(fabs(coded[i]) + sqrt(1 + coded[i] * coded[i]))
            positives[i] = knees[i] * vexp(bends[i] * (size if coded[i] > 0 else -size))
        for i in range(self.continuous * terms):
            self.table[i] = self.scaled[i] = self.coded[i] + self.fixed[i]
        for j in range(self.continuous, self.variables):
            unit = self.units[j] = sqrt(positives[j])
            inverse, cutpoint = 1 / unit, 0
            for i in range(j * terms, (j + 1) * terms):
                self.table[i] = self.coded[i] * inverse + self.fixed[i]
                self.scaled[i] = self.table[i] * unit
            for i in range(self.edges[j], self.edges[j + 1]):
                cutpoint += gaps[i] * inverse
                self.cutpoints[i] = cutpoint
                self.scaled[j * terms] -= self.middles[i] * gaps[i]

    cdef double spread(self, Py_ssize_t j) noexcept nogil:
        """At a `growth` of 1, the sd of the normal variable behind an ordinal one."""
        cdef const double* loadings = self.scaled + j * self.terms + 1
        return sqrt(self.variances[j] + self.growth * dot(loadings, loadings, self.terms - 1))

    cdef double extent(self, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t first = self.edges[j]
        return self.shares[j] * self.spread(j) + dot(
            self.spans + first, self.gap_sizes + first, self.edges[j + 1] - first)

    cdef double log_prior(self) noexcept nogil:
        """Of the coordinates. An ordinal variable's shape is the Jacobian of its units."""
        cdef Py_ssize_t i, j
        cdef const double* coded = self.coded + self.cells
        cdef double offset, positive, total = 0
        if self.gauge is not None:
            total = self.gauge.log_density(self.coded)
        for i in range(self.cells):
            offset = self.table[i] - self.mean[i]
            total -= 0.5 * self.precision[i] * offset * offset
        for i in range(self.variables + self.gaps):
            positive = self.variances[i]
            total -= 0.5 * vlog(1 + coded[i] * coded[i])
            if i < self.variables:
                total -= self.shapes[i] * vlog(positive) + self.scales[i] / positive
            else:
                total += vlog(positive)
        for j in range(self.continuous, self.variables):
            total -= 0.5 * self.stiffness[j] * vlog(self.extent(j)) ** 2
            if self.edges[j] < self.edges[j + 1]:
                total -= self.gap_rate * self.cutpoints[self.edges[j + 1] - 1]
        return total

    cdef void begin_slopes(self) noexcept nogil:
        """The likelihood then adds to the `by_` arrays."""
        cdef Py_ssize_t i
        for i in range(self.cells):
            self.by_table[i] = self.precision[i] * (self.mean[i] - self.table[i])
        memset(self.by_scaled, 0, self.cells * sizeof(double))
        memset(self.by_log_variances, 0, self.variables * sizeof(double))

    cdef void finish_slopes(self, double* out) noexcept nogil:
        """Write the gradient by the point."""
        cdef Py_ssize_t i, j
        cdef const double* coded = self.coded + self.cells
        cdef double* by_logs = self.by_coded + self.cells
        cdef double rate
        for i in range(self.continuous * self.terms):
            self.by_coded[i] = self.by_table[i] + self.by_scaled[i]
        for j in range(self.variables):
            by_logs[j] = (self.by_log_variances[j] + self.scales[j] / self.variances[j]
                          - self.shapes[j])
        for j in range(self.continuous, self.variables):
            self.ordinal_slopes(j)
        for i in range(self.variables + self.gaps):
            rate = 1 / sqrt(1 + coded[i] * coded[i])
            by_logs[i] = rate * (self.bends[i] * by_logs[i] - rate * coded[i])
        if self.gauge is not None:
            self.gauge.pass_back(self.by_coded)
        for i in range(self.count):
            out[i] = self.by_coded[self.free[i]]

    cdef void ordinal_slopes(self, Py_ssize_t j) noexcept nogil:
        """By its cells, and by the logs of its variance and gaps."""
        cdef Py_ssize_t i, first = j * self.terms
        cdef const double* gaps = self.gap_sizes
        cdef double* by_logs = self.by_coded + self.cells
        cdef double unit = self.units[j], inverse = 1 / unit, extent = self.extent(j)
        cdef double by_extent = -self.stiffness[j] * vlog(extent) / extent
        cdef double by_squares = by_extent * self.shares[j] / self.spread(j)
        cdef double by_log_unit = by_squares * self.variances[j], beyond = -self.gap_rate, by_scaled
        for i in range(first, first + self.terms):
            by_scaled = self.by_scaled[i] + (i > first) * by_squares * self.growth * self.scaled[i]
            self.by_coded[i] = self.by_table[i] * inverse + by_scaled
            by_log_unit += (by_scaled * self.fixed[i] * unit
                            - self.by_table[i] * self.coded[i] * inverse)
        for i in range(self.edges[j + 1] - 1, self.edges[j] - 1, -1):
            beyond += self.by_cutpoints[i]  # a gap moves every cutpoint above it
            by_log_unit -= beyond * gaps[i] * inverse
            by_logs[self.variables + i] = 1 + gaps[i] * (
                beyond * inverse + by_extent * self.spans[i]
                - self.by_scaled[first] * self.middles[i])
        by_logs[j] += 0.5 * by_log_unit

    cdef void write(self, double* out) noexcept nogil:
        """The table, the variances and the cutpoints."""
        memcpy(out, self.table, self.cells * sizeof(double))
        memcpy(out + self.cells, self.variances, self.variables * sizeof(double))
        memcpy(out + self.cells + self.variables, self.cutpoints, self.gaps * sizeof(double))
