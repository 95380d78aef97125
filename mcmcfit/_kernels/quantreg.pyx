"""The asymmetric Laplace likelihood, which reads only the rows near the fitted plane."""

cimport cython
from libc.math cimport INFINITY, sqrt

from mcmcfit._kernels.dispersed cimport Dispersed
from mcmcfit._kernels.linalg cimport LANES, add_scaled, combine, dot, padded
from mcmcfit._kernels.panels cimport PANEL, Panels
from mcmcfit._kernels.rows cimport WIDE, RowLikelihood
from mcmcfit._kernels.vecmath cimport at_least, at_most, bell, magnitude, real, scaled_tail, vexp

import numpy as np

from mcmcfit._kernels.blueprint import Blueprint


@cython.final
cdef class Quantile(Dispersed):
    """The check loss, in units of the scale at the origin, is `loss` + excess(point).

    While no residual changes sign the excess is linear @ point. A row adds weight * max(-eta, 0),
    where eta is its residual signed to be positive at the origin. Rows of the design have length 1,
    so a row adds nothing until the point is further from the origin than its offset: in order of
    offset, about the first sqrt(n) rows give the exact density.

    With one of `units`, the scale of the `count` rows is estimated. If it is `coupled` it divides
    the whole loss; if not, the excess keeps the origin's scale.

    The force leaves out rows whose offset is beyond the `horizon`.
    """

    cdef const double* linear
    cdef const double* reach
    cdef double loss, count, steepness
    cdef bint coupled, steering
    cdef Quantile guide

    def __init__(self, state, /, *, panels, shift, basis, units, linear, double loss, double count,
                 bint coupled, double horizon=INFINITY):
        super().__init__(state, panels=panels, shift=shift, basis=basis, units=units)
        self.linear = self.bind(linear, self.panels.columns)
        offsets = self.panels.arrays[1][:self.panels.rows]
        self.reach = self.bind(np.minimum.accumulate(offsets[::-1])[::-1], self.panels.rows)
        self.loss, self.count, self.coupled = loss, count, coupled and len(units)
        # Rounding kinks over +-w errs in a trajectory's energy by a variance of w^3 near / 40.
        weights = self.panels.arrays[2][:self.panels.rows]
        near = (weights[offsets < 1] ** 2).sum()
        self.steepness = max(0.5 * (near / 0.04) ** (1 / 3.), 1)
        kept = self.rows_within(horizon) // self.panels.height + 1
        rows = kept * self.panels.height
        if rows < self.panels.rows:
            design, offset, weight, _ = self.panels.arrays
            nearest = Blueprint(Panels, design=design[:kept], offset=offset[:rows],
                                weight=weight[:rows], response=None, rows=rows, plain=0)
            self.guide = Quantile(state, panels=nearest, shift=shift, basis=basis, units=units,
                                  linear=linear, loss=loss, count=count, coupled=coupled)

    @property
    def plain_predictor(self):
        return False

    cdef double sharpness(self, const double* point) noexcept nogil:
        return vexp(-point[self.coefficients]) if self.coupled else 1

    cdef Py_ssize_t rows_within(self, double radius) noexcept nogil:
        cdef Py_ssize_t half, first = 0, left = self.panels.rows
        while left > 2 * LANES:
            half = left // 2
            first += half if self.reach[first + half] <= radius else 0
            left -= half
        return first + left

    cdef int log_densities(self, const double* points, Py_ssize_t count,
                           double* out) except -1 nogil:
        cdef Py_ssize_t b, columns = self.panels.columns
        cdef double* point
        cdef bint together = columns > WIDE and count >= LANES
        if together:
            self.kinks_of_batch(points, count, out)
        for b in range(count):
            point = <double*>points + b * self.dim
            out[b] = out[b] if together else self.kinks(point)
            out[b] = (out[b] - dot(<double*>self.linear, point, columns)) * self.sharpness(point)
            if self.dim > self.coefficients:
                out[b] -= self.count * point[self.dim - 1] + self.loss * vexp(-point[self.dim - 1])
        return 0

    cdef Py_ssize_t rows_for(self, const double* point) noexcept nogil:
        return self.rows_within(sqrt(dot(<double*>point, <double*>point, self.panels.columns)))

    cdef double kinks(self, const double* point) noexcept nogil:
        """The weighted sum of min(eta, 0)."""
        cdef Py_ssize_t whole, start = 0, rows = self.rows_for(point)
        cdef Py_ssize_t height = self.panels.height, columns = self.panels.columns
        cdef double total = 0
        while start < rows:
            whole = min(height, padded(rows - start, 4 * LANES))
            combine(self.eta, self.panels.offset + start, self.panels.design + start * columns,
                    height, point, columns, whole)
            total += hinged(self.eta, self.panels.weight + start, whole)
            start += height
        return total

    cdef void kinks_of_batch(self, const double* points, Py_ssize_t count,
                             double* out) noexcept nogil:
        """As `kinks`, reading each panel once for all the points."""
        cdef Py_ssize_t b, start = 0, rows = 0, height = self.panels.height
        for b in range(count):
            out[b], rows = 0, max(rows, self.rows_for(points + b * self.dim))
        while start < rows:
            self.multiply(points, count, start, height)
            for b in range(count):
                add_scaled(self.eta + b * PANEL, 1.0, self.panels.offset + start, height)
                out[b] += hinged(self.eta + b * PANEL, self.panels.weight + start, height)
            start += height

    cdef int force(self, const double* point, double* out) except -1 nogil:
        if self.guide is not None:
            return self.guide.force(point, out)
        self.steering = True
        RowLikelihood.force(self, point, out)
        self.steering = False
        return 0

    cdef void slopes(self, double* eta, const double* response, const double* weight,
                     Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        weighted_slopes(self, eta, <double*>weight, count, point, gradient)

    cdef void float_slopes(self, float* eta, const float* response, const float* weight,
                           Py_ssize_t count, const double* point, double* gradient) noexcept nogil:
        weighted_slopes(self, eta, <float*>weight, count, point, gradient)

    cdef void add_rest_gradient(self, const double* point, double* out) noexcept nogil:
        cdef double sharpness = self.sharpness(point)
        add_scaled(out, -sharpness, <double*>self.linear, self.panels.columns)
        if self.dim > self.coefficients:
            out[self.dim - 1] += self.loss * vexp(-point[self.dim - 1]) - self.count
        if self.coupled:
            out[self.dim - 1] += sharpness * dot(
                <double*>self.linear, <double*>point, self.panels.columns)

    def hessian_at(self, point):
        """Between kinks there is no curvature, so a little of the origin's is kept."""
        hessian = super().hessian_at(point)
        hessian[np.diag_indices(self.panels.columns)] -= 0.01
        return hessian


cdef inline double hinged(double* eta, const double* weight, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        eta[i] = at_most(eta[i], 0.0)
    return dot(eta, <double*>weight, count)


cdef inline void weighted_slopes(Quantile model, real* eta, real* weight, Py_ssize_t count,
                                 const double* point, double* gradient) noexcept nogil:
    """With kinks just rounded for steering, or for Newton's method blurred by a standard normal."""
    cdef Py_ssize_t i
    cdef real tail, sharpness = <real>model.sharpness(point), steepness = <real>model.steepness
    cdef real[PANEL] hinges
    if model.coupled:
        for i in range(count):
            hinges[i] = at_most(eta[i], <real>0)
        gradient[model.dim - 1] -= sharpness * dot(&hinges[0], weight, count)
    if model.steering:
        for i in range(count):
            eta[i] = weight[i] * sharpness * at_most(
                at_least(<real>0.5 - steepness * eta[i], <real>0), <real>1)
        return
    for i in range(count):
        tail = bell(eta[i]) * scaled_tail(magnitude(eta[i]))
        eta[i] = weight[i] * sharpness * (<real>1 - tail if eta[i] < 0 else tail)
