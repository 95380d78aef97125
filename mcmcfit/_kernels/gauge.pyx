"""Sampling a table without its free rotations, along which a sampler would only drift."""

cimport cython
from libc.math cimport fabs, log
from libc.string cimport memset

from mcmcfit._kernels.linalg cimport combine


@cython.final
cdef class Gauge(Part):
    """Holds `axes` @ table at zero where `zeros` is 1, which makes it triangular.

    The density times prod(|diagonal| ** `powers`) then gives the same posterior up to rotation (the
    Jacobian of the LQ decomposition). There is an axis for each column of the table, and those that
    turn together are orthonormal. What is taken out is an idle normal of that `stiffness`.
    """

    def __init__(self, state, /, *, axes, zeros, powers, double stiffness):
        (self.terms, self.rows), self.stiffness = axes.shape, stiffness
        self.axes = self.bind(axes, axes.size)
        self.zeros = self.bind(zeros, self.terms * self.terms)
        self.powers = self.bind(powers, self.terms)
        self.moments = self.scratch(self.terms * self.terms)
        self.change = self.scratch(self.terms * self.terms)

    cdef void hold(self, double* table) noexcept nogil:
        cdef Py_ssize_t i
        self.measure(table, self.moments)
        for i in range(self.terms * self.terms):
            self.change[i] = -self.zeros[i] * self.moments[i]
        self.alter(table)

    cdef double log_density(self) noexcept nogil:
        cdef Py_ssize_t i
        cdef double total = 0
        for i in range(self.terms * self.terms):
            total -= 0.5 * self.stiffness * self.zeros[i] * self.moments[i] * self.moments[i]
        for i in range(self.terms):
            if self.powers[i]:
                total += self.powers[i] * log(fabs(self.moments[i * (self.terms + 1)]))
        return total

    cdef void pass_back(self, double* slopes) noexcept nogil:
        """From slopes by the held table to those by the first."""
        cdef Py_ssize_t i
        cdef double moment
        self.measure(slopes, self.change)
        for i in range(self.terms * self.terms):
            self.change[i] = -self.zeros[i] * (self.change[i] + self.stiffness * self.moments[i])
        for i in range(self.terms):
            moment = self.moments[i * (self.terms + 1)]
            self.change[i * (self.terms + 1)] = self.powers[i] / moment if moment else 0
        self.alter(slopes)

    cdef void measure(self, const double* table, double* out) noexcept nogil:
        cdef Py_ssize_t k, terms = self.terms
        memset(out, 0, terms * terms * sizeof(double))
        for k in range(terms):
            combine(out + k * terms, out + k * terms, table, terms, self.axes + k * self.rows,
                    self.rows, terms)

    cdef void alter(self, double* table) noexcept nogil:
        """Add the axes' transpose times `change`."""
        cdef Py_ssize_t j, k, m, terms = self.terms
        cdef const double* axis
        cdef double amount
        for k in range(terms):
            axis = self.axes + k * self.rows
            for m in range(k, terms):
                amount = self.change[k * terms + m]
                if amount:
                    for j in range(self.rows):
                        table[j * terms + m] += amount * axis[j]
