"""What the regressions' likelihoods share: their coordinates."""

from mcmcfit._kernels.linalg cimport combine

import numpy as np


cdef class Likelihood(Target):
    """A regression's log likelihood on well-scaled coordinates, whose origin is a fair start.

    The coefficients are shift + basis @ point[:coefficients]. A subclass with further parameters
    puts them last, and extends `record`, `point_of`, `log_jacobian` and `pull_back` to them.
    """

    cdef int locate(self, shift, basis, Py_ssize_t extras) except -1:
        cdef Py_ssize_t size = len(shift)
        self.coefficients = size
        self.dim = self.width = size + extras
        self.coordinates = shift, basis
        self.shift = self.bind(shift, size)
        self.basis = self.bind(basis, size * size)
        self.basis_transposed = self.bind(basis.T, size * size)
        return 0

    cdef void record(self, const double* point, double* row) noexcept nogil:
        cdef Py_ssize_t size = self.coefficients
        combine(row, self.shift, self.basis_transposed, size, point, size, size)

    cdef double log_jacobian(self, const double* point) noexcept nogil:
        """Of the map from coordinates to parameters, up to a constant."""
        return 0

    cdef double dilate(self, double* point, double log_factor) noexcept nogil:
        """If `dilates`: move along a funnel in these coordinates; return the log Jacobian."""
        return 0

    cdef void pull_back(self, const double* point, const double* slopes,
                        double* out) noexcept nogil:
        """Add the gradient of `log_jacobian`, and of a function of the parameters with `slopes`."""
        cdef Py_ssize_t size = self.coefficients
        combine(out, out, self.basis, size, slopes, size, size)

    def point_of(self, parameters):
        """The inverse of `record`."""
        shift, basis = self.coordinates
        point = np.zeros(self.dim)
        point[:len(shift)] = np.linalg.solve(basis, parameters[:len(shift)] - shift)
        return point

    def walls(self):
        """Rows (a, c) such that a @ point + c > 0 wherever the likelihood is defined."""
        return np.zeros((0, self.dim + 1))

    def wall_at(self, Py_ssize_t index, double value):
        """The row (a, c) such that a @ point + c > 0 just where a parameter exceeds `value`."""
        shift, basis = self.coordinates
        wall = np.zeros(self.dim + 1)
        if index < self.coefficients:
            wall[:len(shift)], wall[self.dim] = basis[index], shift[index] - value
            return wall
        # A further parameter is taken to be a monotone function of its own coordinate.
        parameters = self.parameters(np.zeros(self.dim))[0]
        above = parameters[index] > value
        parameters[index] = value
        place = self.point_of(parameters)[index]
        wall[index], wall[self.dim] = 1, -place
        return wall if above == (place < 0) else -wall
