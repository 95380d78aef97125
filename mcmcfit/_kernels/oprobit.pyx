"""The ordered probit likelihood."""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memset

from mcmcfit._kernels.interval cimport interval_exponent, interval_factor, interval_slopes
from mcmcfit._kernels.linalg cimport dot
from mcmcfit._kernels.panels cimport PANEL
from mcmcfit._kernels.probit cimport log_phi_third
from mcmcfit._kernels.rows cimport Ball, RowLikelihood, cube
from mcmcfit._kernels.vecmath cimport at_least, at_most, decay, magnitude, real, vexp, vlog1p

import numpy as np

cdef enum:
    FEW = 7  # categories for which a vector pass for each beats looking rows up one by one


@cython.final
cdef class OrderedProbit(RowLikelihood):
    """A row of response c has its latent N(eta, 1) between cuts c and c + 1: -inf, 0, ..., inf.

    The gaps between cuts are `gaps` times softplus(point[coefficients:]) / log 2. Like a log, that
    keeps a rare category's gap positive and nearly normal; unlike one, it leaves a direction of
    separation straight, so that Newton's method finds it flat. If `straight`, they are `gaps`
    times 1 + point[coefficients:], with walls, so that a bound on any cut is a wall too, and
    tall data can be subsampled.
    """

    cdef Py_ssize_t free
    cdef bint straight
    cdef const double* units
    cdef double* cuts
    cdef double* by_cut
    cdef double* bounds
    cdef float* float_bounds

    def __init__(self, state, /, *, panels, shift, basis, gaps, bint straight=False):
        self.free, self.straight = len(gaps), straight
        super().__init__(state, panels=panels, shift=shift, basis=basis, extras=self.free)
        codes = self.panels.arrays[3]
        if not 0 <= codes.min() <= codes.max() <= self.free + 1:
            raise ValueError("the responses do not fit the cuts")
        self.factored, self.swing_count = True, 2 * straight
        self.units = self.bind(gaps if straight else gaps / np.log(2), self.free)
        self.cuts, self.by_cut = self.scratch(self.free + 3), self.scratch(self.free + 3)
        self.cuts[0], self.cuts[self.free + 2] = -INFINITY, INFINITY
        self.bounds, self.float_bounds = self.scratch(2 * PANEL), self.scratch_floats(2 * PANEL)

    cdef void place_cuts(self, const double* point, double* out) noexcept nogil:
        """Write the free cuts."""
        cdef Py_ssize_t j
        cdef double place, cut = 0
        for j in range(self.free):
            place = point[self.coefficients + j]
            cut += self.units[j] * (1 + place if self.straight else softplus(place))
            out[j] = cut

    cdef void spread(self, const double* point, const double* by_cut, double* out) noexcept nogil:
        """Add the gradient of a function with those slopes by the free cuts."""
        cdef Py_ssize_t j, size = self.coefficients
        cdef double by_gap = 0
        for j in range(self.free - 1, -1, -1):
            by_gap += by_cut[j]
            out[size + j] += by_gap * self.units[j] / (
                1 if self.straight else 1 + vexp(-point[size + j]))

    cdef void terms(self, double* eta, double* factor, const double* response, Py_ssize_t count,
                    const double* point) noexcept nogil:
        cdef Py_ssize_t i
        cdef double lower, upper
        cdef double* bounds = self.bounds
        self.place_cuts(point, self.cuts + 2)
        look_up(bounds, self.cuts, self.free + 2, response, count)
        for i in range(count):
            lower, upper = bounds[i] - eta[i], bounds[<Py_ssize_t>PANEL + i] - eta[i]
            factor[i] = interval_factor(lower, upper)
            eta[i] = interval_exponent(lower, upper)

    cdef void slopes(self, double* eta, const double* response, const double* weight,
                     Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        weighted_slopes(self, eta, self.bounds, response, weight, count, point, gradient)

    cdef void float_slopes(self, float* eta, const float* response, const float* weight,
                           Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        weighted_slopes(self, eta, self.float_bounds, response, weight, count, point, gradient)

    cdef void unfold(self, const double* step, double* out) noexcept nogil:
        """The coefficients' steps, then the free cuts'."""
        cdef Py_ssize_t j, size = self.coefficients
        RowLikelihood.unfold(self, step, out)
        for j in range(self.free):
            out[size + j] = self.units[j] * step[size + j] + (out[size + j - 1] if j else 0)

    cdef void swings(self, double* out, Py_ssize_t start, Py_ssize_t count,
                     const double* unfolded) noexcept nogil:
        """Of eta less each of the row's cuts; an infinite one is replaced by the other."""
        cdef Py_ssize_t i, c
        cdef const double* by_cut = unfolded + self.coefficients - 2
        RowLikelihood.swings(self, out, start, count, unfolded)
        for i in range(count):
            c = <Py_ssize_t>self.panels.response[start + i]
            out[count + i] = out[i] - (by_cut[min(c, self.free) + 1] if min(c, self.free) else 0)
            out[i] -= by_cut[c] if c > 1 else 0

    cdef void bound_third(self, double* out, Py_ssize_t start, const double* span,
                          Ball ball) noexcept nogil:
        cdef Py_ssize_t i, c
        cdef double lower, upper, reach, spread
        self.predict(out, start, self.panels.height, ball.centre)
        self.place_cuts(ball.centre, self.cuts + 2)
        for i in range(self.panels.height):
            c, reach = <Py_ssize_t>self.panels.response[start + i], ball.radius * span[i]
            lower, upper = self.cuts[c] - out[i], self.cuts[c + 1] - out[i]
            if c == 0 or c > self.free:
                out[i] = cube(span[i]) * log_phi_third(at_most(upper, -lower) - reach)
                continue
            spread = self.units[c - 1] * ball.spreads[self.coefficients + c - 1]
            out[i] = interval_third(at_least(upper, -lower) + reach, span[i], upper - lower, spread,
                                    ball.radius)

    cdef void record(self, const double* point, double* row) noexcept nogil:
        RowLikelihood.record(self, point, row)
        self.place_cuts(point, row + self.coefficients)

    cdef double log_jacobian(self, const double* point) noexcept nogil:
        cdef Py_ssize_t j
        cdef double total = 0
        for j in range(self.coefficients, self.dim):
            if not self.straight:
                total -= softplus(-point[j])
            elif not point[j] > -1:
                return -INFINITY
        return total

    cdef void pull_back(self, const double* point, const double* slopes,
                        double* out) noexcept nogil:
        cdef Py_ssize_t j
        RowLikelihood.pull_back(self, point, slopes, out)
        self.spread(point, slopes + self.coefficients, out)
        for j in range(self.coefficients, self.dim):
            out[j] += 0 if self.straight else 1 / (1 + vexp(point[j]))

    def point_of(self, parameters):
        point = super().point_of(parameters)
        gaps = np.diff(parameters[self.coefficients:], prepend=0) / self._units()
        point[self.coefficients:] = gaps - 1 if self.straight else gaps + np.log(-np.expm1(-gaps))
        return point

    def _units(self):
        return np.array([self.units[j] for j in range(self.free)])

    def walls(self):
        if not self.straight:
            return super().walls()
        return np.column_stack([np.eye(self.dim)[self.coefficients:], np.ones(self.free)])

    def wall_at(self, Py_ssize_t index, double value):
        if index < self.coefficients:
            return super().wall_at(index, value)
        if not self.straight:
            raise ValueError("a bound on a cut needs straight coordinates")
        below = self._units() * (np.arange(self.coefficients, self.dim) <= index)
        return np.r_[np.zeros(self.coefficients), below, below.sum() - value]


cdef inline double softplus(double x) noexcept nogil:
    return at_least(x, 0.0) + vlog1p(decay(magnitude(x)))


cdef inline double interval_third(double furthest, double span, double gap, double spread,
                                  double radius) noexcept nogil:
    """A bound on the third derivative of an interval's log mass, as its ends move at most at the
    rate `span` and its `gap` at the rate `spread`. No end is ever beyond +-`furthest`.

    The log mass is log gap + log mean exp(h), where h = -z^2 / 2 at points z that keep their
    places in the interval. Under the truncated normal, the second part's derivative is the third
    cumulant of h' plus 3 cov(h', h''). Both are bounded through the slopes of h' and h'' in z:
    by the range in a narrow interval, and by Poincare's inequality in a wide one.
    """
    if gap <= radius * spread:
        return INFINITY
    cdef double widest = gap + radius * spread, stretch = spread / (gap - radius * spread)
    cdef double slope = span + stretch * furthest
    return (2 * cube(stretch) + cube(slope) * at_most(0.0963 * cube(widest), 2.0)
            + 6 * slope * span * stretch * at_most(widest * widest / 12, 1.0))


cdef inline void look_up(real* bounds, const double* cuts, Py_ssize_t categories,
                         const real* response, Py_ssize_t count) noexcept nogil:
    """Each row's lower cut, and a panel further on its upper one."""
    cdef Py_ssize_t c, i
    cdef real lower, upper
    cdef real* uppers = bounds + <Py_ssize_t>PANEL
    if categories > FEW:
        for i in range(count):
            bounds[i], uppers[i] = <real>cuts[<int>response[i]], <real>cuts[<int>response[i] + 1]
        return
    for c in range(categories):
        lower, upper = <real>cuts[c], <real>cuts[c + 1]
        for i in range(count):
            bounds[i] = lower if response[i] == <real>c else bounds[i]
            uppers[i] = upper if response[i] == <real>c else uppers[i]


cdef inline void weighted_slopes(OrderedProbit model, real* eta, real* bounds, const real* response,
                                 const real* weight, Py_ssize_t count, const double* point,
                                 double* gradient) noexcept nogil:
    cdef Py_ssize_t c, i
    cdef real by_lower, by_upper
    cdef real[PANEL] touching, counted
    cdef real* uppers = bounds + <Py_ssize_t>PANEL
    cdef double* by_cut = model.by_cut
    model.place_cuts(point, model.cuts + 2)
    look_up(bounds, model.cuts, model.free + 2, response, count)
    for i in range(count):
        interval_slopes(bounds[i] - eta[i], uppers[i] - eta[i], &by_lower, &by_upper)
        bounds[i], uppers[i] = weight[i] * by_lower, weight[i] * by_upper
        eta[i] = -(bounds[i] + uppers[i])
    memset(by_cut, 0, (model.free + 3) * sizeof(double))
    if model.free + 2 > FEW:
        for i in range(count):
            by_cut[<int>response[i]] += bounds[i]
            by_cut[<int>response[i] + 1] += uppers[i]
    else:
        for c in range(2, model.free + 2):
            for i in range(count):
                by_lower, by_upper = bounds[i], uppers[i]
                touching[i] = by_lower if response[i] == <real>c else by_upper
                counted[i] = (response[i] == <real>c) | (response[i] == <real>(c - 1))
            by_cut[c] = dot(&touching[0], &counted[0], count)
    model.spread(point, by_cut + 2, gradient)
