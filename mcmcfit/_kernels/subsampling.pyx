"""Exact subsampling of tall data: Scalable Metropolis-Hastings (Cornish et al. 2019).

Each row's log likelihood is its second-order expansion at the mode plus a remainder. Within a ball
around the mode, the remainder of row i is at most bound[i] * distance^3, the distance being in
posterior standard deviations. The same holds with the row's own distance, which is far shorter:
the most standard deviations by which any one of its swings or further parameters has moved.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcmp, memcpy, memset

from mcmcfit._kernels.linalg cimport combine, dot
from mcmcfit._kernels.panels cimport PANEL, Panels
from mcmcfit._kernels.posterior cimport Posterior
from mcmcfit._kernels.rows cimport Ball, RowLikelihood, cube
from mcmcfit._kernels.target cimport Target, TargetKernel
from mcmcfit._kernels.variates cimport accepts, bitgen_t, exponential, uniform
from mcmcfit._kernels.vecmath cimport at_least, magnitude

import numpy as np

cdef enum:
    VISITS = 16  # rows that are fetched together


def bound_rows(RowLikelihood likelihood, centre, root, double radius):
    """The running sum of the rows' bounds, from 0, and their spans.

    A row's span is the largest standard deviation among its swings.
    """
    cdef Panels panels = likelihood.panels
    cdef const double[::1] at = np.ascontiguousarray(centre, float)
    cdef const double[::1] spreads = np.linalg.norm(root, axis=1)
    cdef Ball ball = Ball(&at[0], &spreads[0], radius)
    cdef double[:, ::1] axes = np.array(root.T, float, order="C")
    cdef Py_ssize_t i, j, start = 0, height = panels.height, cells = likelihood.swing_count * height
    cumulative, spans = np.zeros(panels.rows + height + 1), np.zeros(panels.rows + height)
    cdef double[::1] out = cumulative[1:], all_spans = spans
    cdef double[::1] swings = np.empty(cells), squares = np.empty(cells), axis
    cdef double[PANEL] bounds
    cdef double* span
    cdef double total = 0
    for j in range(likelihood.dim):
        axis = axes[j].copy()
        likelihood.unfold(&axis[0], &axes[j, 0])
    while start < panels.rows:
        span = &all_spans[start]
        memset(&squares[0], 0, cells * sizeof(double))
        for j in range(likelihood.dim):
            likelihood.swings(&swings[0], start, height, &axes[j, 0])
            for i in range(cells):
                squares[i] += swings[i] * swings[i]
        for j in range(likelihood.swing_count):
            for i in range(height):
                span[i] = at_least(span[i], sqrt(squares[j * height + i]))
        likelihood.bound_third(bounds, start, span, ball)
        for i in range(height):
            total += bounds[i] * panels.weight[start + i] * (1 / 6.)
            out[start + i] = total
        start += height
        PyErr_CheckSignals()
    return cumulative[:panels.rows + 1], spans[:panels.rows]


def taylor_terms(RowLikelihood likelihood, const double[::1] centre):
    """The arguments of `Expansion` that take a pass over the rows."""
    return {
        "level": likelihood.log_density(centre)[0] - likelihood.rest(&centre[0]),
        "slope": likelihood.rows_gradient(centre),
        "hessian": likelihood.rows_hessian(np.asarray(centre)),
    }


@cython.final
cdef class Expansion(Target):
    """A posterior less its rows' remainders inside the ball, and as it is outside."""

    cdef Posterior posterior
    cdef RowLikelihood likelihood
    cdef double level, radius
    cdef const double* centre
    cdef const double* spreads
    cdef const double* inverse_root
    cdef const double* slope
    cdef const double* half_hessian
    cdef double* offset
    cdef double* work
    cdef double* zeros

    def __init__(self, state, /, *, posterior, centre, root, double radius, double level, slope,
                 hessian):
        self.posterior = posterior.build(state)
        self.likelihood = self.posterior.likelihood
        self.dim, self.width = self.posterior.dim, self.posterior.width
        self.level, self.radius = level, radius
        self.centre, self.slope = self.bind(centre, self.dim), self.bind(slope, self.dim)
        self.spreads = self.bind(np.linalg.norm(root, axis=1), self.dim)
        self.inverse_root = self.bind(np.linalg.inv(root).T, self.dim * self.dim)
        self.half_hessian = self.bind(hessian / 2, self.dim * self.dim)
        self.offset, self.work = self.scratch(self.dim), self.scratch(self.dim)
        self.zeros = self.scratch(self.dim)

    cdef double distance(self, const double* point) noexcept nogil:
        """From the centre, leaving the difference in `offset`."""
        cdef Py_ssize_t j, dim = self.dim
        for j in range(dim):
            self.offset[j] = point[j] - self.centre[j]
        combine(self.work, self.zeros, self.inverse_root, dim, self.offset, dim, dim)
        return sqrt(dot(self.work, self.work, dim))

    cdef int log_densities(self, const double* points, Py_ssize_t count,
                           double* out) except -1 nogil:
        cdef Py_ssize_t b, dim = self.dim
        for b in range(count):
            if self.distance(points + b * dim) > self.radius:
                self.likelihood.log_densities(points + b * dim, 1, out + b)
                continue
            combine(self.work, self.slope, self.half_hessian, dim, self.offset, dim, dim)
            out[b] = (self.level + dot(self.work, self.offset, dim)
                      + self.likelihood.rest(points + b * dim))
        return self.posterior.add_priors(points, count, out)

    cdef void record(self, const double* point, double* row) noexcept nogil:
        self.likelihood.record(point, row)


cdef struct End:
    # One end of a move, measured from the centre.
    double distance
    double further  # the most standard deviations in any further coordinate
    double* step
    double* unfolded


@cython.final
cdef class Subsampling(TargetKernel):
    """A step of `screen` on the expansion, kept with chance prod min(1, exp(remainder's change)).

    Poisson thinning decides that exactly while reading few rows: they are visited in proportion to
    their bounds, through the `cumulative` sums of these and a `guide` into them at even steps.
    A move across the ball's edge reads every row.
    """

    cdef TargetKernel screen
    cdef Expansion expansion
    cdef RowLikelihood likelihood
    cdef Panels panels
    cdef Py_ssize_t guides, first_further
    cdef const double* cumulative
    cdef const int* guide
    cdef const double* spans
    cdef End before, after
    cdef double* origin
    cdef double* point
    cdef double* swings

    def __init__(self, state, /, *, screen, cumulative, guide, spans):
        self.screen = screen.build(state)
        self.target = self.expansion = self.screen.target
        self.dim, self.width = self.screen.dim, self.screen.width
        self.position, self.density = self.screen.position, self.screen.density
        self.likelihood = self.expansion.likelihood
        self.panels = self.likelihood.panels
        self.first_further = max(self.likelihood.coefficients, self.panels.columns)
        self.cumulative = self.bind(cumulative, self.panels.rows + 1)
        self.spans, self.guides = self.bind(spans, self.panels.rows), len(guide)
        if not (self.guides and 0 <= np.min(guide) and np.max(guide) < self.panels.rows):
            raise ValueError("the guide does not fit the rows")
        self.guide = self.bind_ints(guide, self.guides)
        self.origin, self.point = self.scratch(self.dim), self.scratch(self.dim)
        self.swings = self.scratch(self.likelihood.swing_count)
        self.before = End(0, 0, self.scratch(self.dim), self.scratch(self.dim))
        self.after = End(0, 0, self.scratch(self.dim), self.scratch(self.dim))
        self.measure(&self.before, self.position)

    cdef void measure(self, End* end, const double* point) noexcept nogil:
        cdef Py_ssize_t j
        end.distance, end.further = self.expansion.distance(point), 0
        memcpy(end.step, self.expansion.offset, self.dim * sizeof(double))
        self.likelihood.unfold(end.step, end.unfolded)
        for j in range(self.first_further, self.dim):
            end.further = max(end.further, magnitude(end.step[j]) / self.expansion.spreads[j])

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        cdef Py_ssize_t size = self.dim * sizeof(double)
        cdef double origin_density = self.density[0], exact_before = 0, exact_after = 0
        cdef bint kept
        memcpy(self.origin, self.position, size)
        self.screen.tuning = self.tuning
        self.screen.step(rng)
        if memcmp(self.origin, self.position, size) == 0:
            return 0
        self.measure(&self.after, self.position)
        if max(self.before.distance, self.after.distance) <= self.expansion.radius:
            kept = self.survives(rng)
        else:
            self.expansion.posterior.log_densities(self.origin, 1, &exact_before)
            self.expansion.posterior.log_densities(self.position, 1, &exact_after)
            kept = accepts(rng, (exact_after - self.density[0]) - (exact_before - origin_density))
        if kept:
            self.before, self.after = self.after, self.before
            return 0
        memcpy(self.position, self.origin, size)
        self.density[0] = origin_density
        self.tally.accepted -= not self.tuning
        return self.screen.moved()

    cdef bint survives(self, bitgen_t* rng) noexcept nogil:
        """Whether no row objects, of those visited by a Poisson process at their bounds' rates."""
        cdef Py_ssize_t i, count
        cdef Py_ssize_t[VISITS] rows
        cdef double[VISITS] shares
        cdef double cubes = cube(self.before.distance) + cube(self.after.distance)
        cdef double time = self.cumulative[self.panels.rows] * cubes - exponential(rng)
        while 0 < time < INFINITY:
            count = 0
            while count < VISITS and time > 0:
                shares[count] = uniform(rng)
                time -= exponential(rng)
                count += 1
            self.fetch(rows, shares, count)
            for i in range(count):
                if self.objects(rows[i], uniform(rng) * cubes):
                    return False
        return True

    cdef void fetch(self, Py_ssize_t* rows, const double* shares, Py_ssize_t count) noexcept nogil:
        """The rows at these shares of the total bound, brought into the cache.

        In each loop the reads do not wait for one another, which makes them several times faster.
        """
        cdef Py_ssize_t i, j, last = self.panels.rows - 1
        cdef double touched = 0, total = self.cumulative[last + 1]
        cdef const double* x
        for i in range(count):
            rows[i] = self.guide[<Py_ssize_t>(shares[i] * self.guides)]
            touched += self.cumulative[rows[i]] + self.cumulative[min(rows[i] + 8, last)]
        for i in range(count):
            while rows[i] < last and self.cumulative[rows[i] + 1] <= shares[i] * total:
                rows[i] += 1
        for i in range(count):
            x = self.panels.at(rows[i])
            touched += self.spans[rows[i]]
            for j in range(self.panels.columns if count > 4 else 0):
                touched += x[j * self.panels.height]
        self.swings[0] = touched  # or the compiler would drop the reads

    cdef bint objects(self, Py_ssize_t row, double level) noexcept nogil:
        """Whether the move lowers the row's remainder by more than `level` times its bound."""
        if level >= self.own_cube(row, &self.before) + self.own_cube(row, &self.after):
            return False
        cdef double middle = self.likelihood.row_term(row, self.expansion.centre)
        return (self.remainder(row, &self.before, middle) - self.remainder(row, &self.after, middle)
                > level * (self.cumulative[row + 1] - self.cumulative[row]))

    cdef double largest_swing(self, Py_ssize_t row, End* end) noexcept nogil:
        cdef Py_ssize_t j
        cdef double largest = 0
        self.likelihood.swings(self.swings, row, 1, end.unfolded)
        for j in range(self.likelihood.swing_count):
            largest = at_least(largest, magnitude(self.swings[j]))
        return largest

    cdef double own_cube(self, Py_ssize_t row, End* end) noexcept nogil:
        return cube(max(self.largest_swing(row, end) / (self.spans[row] + 1e-300), end.further))

    cdef double term(self, Py_ssize_t row, End* end, double share) noexcept nogil:
        """A row's term, that share of the way from the centre to the end."""
        combine(self.point, self.expansion.centre, end.step, 0, &share, 1, self.dim)
        return self.likelihood.row_term(row, self.point)

    cdef double remainder(self, Py_ssize_t row, End* end, double middle) noexcept nogil:
        """From five-point differences along the step; `middle` is the term at the centre."""
        cdef Py_ssize_t j
        cdef double size = self.largest_swing(row, end)
        for j in range(self.first_further, self.dim):
            size = max(size, magnitude(end.step[j]))
        cdef double h = 0.003 / max(size, 0.006)
        cdef double up = self.term(row, end, h) - middle, down = self.term(row, end, -h) - middle
        cdef double far_up = self.term(row, end, 2 * h) - middle
        cdef double far_down = self.term(row, end, -2 * h) - middle
        return self.panels.weight[row] * (
            self.term(row, end, 1) - middle - (8 * (up - down) - (far_up - far_down)) / (12 * h)
            - (16 * (up + down) - (far_up + far_down)) / (24 * h * h))

    def remainders(self):
        """Each row's remainder at the chain's position, and the cube of its own distance."""
        rows = range(self.panels.rows)
        return (np.array([self.remainder(row, &self.before, self.term(row, &self.before, 0))
                          for row in rows]),
                np.array([self.own_cube(row, &self.before) for row in rows]))
