"""Likelihoods with positive parameters beside the coefficients."""

from libc.math cimport INFINITY, log

from mcmcfit._kernels.vecmath cimport magnitude, vexp

import numpy as np


cdef class Dispersed(RowLikelihood):
    """Further parameter j is floors[j] + units[j] * exp(point[coefficients + j])."""

    def __init__(self, state, /, *, panels, shift, basis, units, floors=None):
        super().__init__(state, panels=panels, shift=shift, basis=basis, extras=len(units))
        self.units = self.bind(units, len(units))
        self.floors = self.bind(np.zeros(len(units)) if floors is None else floors, len(units))

    cdef double extra(self, const double* point, Py_ssize_t j) noexcept nogil:
        return self.floors[j] + self.units[j] * vexp(point[self.coefficients + j])

    cdef void record(self, const double* point, double* row) noexcept nogil:
        cdef Py_ssize_t j
        RowLikelihood.record(self, point, row)
        for j in range(self.dim - self.coefficients):
            row[self.coefficients + j] = self.extra(point, j)

    cdef double log_jacobian(self, const double* point) noexcept nogil:
        """-inf far enough out that the likelihoods' arithmetic never overflows."""
        cdef Py_ssize_t j
        cdef double total = 0
        for j in range(self.coefficients, self.dim):
            total += point[j] if magnitude(point[j]) < 200 else -INFINITY
        return total

    cdef void pull_back(self, const double* point, const double* slopes,
                        double* out) noexcept nogil:
        cdef Py_ssize_t j, size = self.coefficients
        RowLikelihood.pull_back(self, point, slopes, out)
        for j in range(size, self.dim):
            out[j] += 1 + slopes[j] * self.units[j - size] * vexp(point[j])

    def point_of(self, parameters):
        cdef Py_ssize_t j, size = self.coefficients
        point = super().point_of(parameters)
        for j in range(self.dim - size):
            point[size + j] = log((parameters[size + j] - self.floors[j]) / self.units[j])
        return point

    def wall_at(self, Py_ssize_t index, double value):
        if index >= self.coefficients and value <= self.floors[index - self.coefficients]:
            return np.r_[np.zeros(self.dim), 1]
        return super().wall_at(index, value)
