"""Sampling a table without its free rotations, along which a sampler would only drift."""

cimport cython
from libc.math cimport fabs, log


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

    cdef void release(self, double* table) noexcept nogil:
        """Put back what `hold` last took out."""
        cdef Py_ssize_t i
        for i in range(self.terms * self.terms):
            self.change[i] = self.zeros[i] * self.moments[i]
        self.alter(table)

    cdef double log_density(self, const double* table) noexcept nogil:
        """Of a table that is held, and of what `hold` last took out."""
        cdef Py_ssize_t i
        cdef double total = 0
        self.measure(table, self.change)
        for i in range(self.terms * self.terms):
            total -= 0.5 * self.stiffness * self.zeros[i] * self.moments[i] * self.moments[i]
        for i in range(self.terms):
            if self.powers[i]:
                total += self.powers[i] * log(fabs(self.change[i * (self.terms + 1)]))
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
        """The upper triangle of axes @ table, where it matters."""
        cdef Py_ssize_t k, m, terms = self.terms
        for k in range(terms):
            for m in range(k, terms):
                if self.zeros[k * terms + m] or m == k and self.powers[k]:
                    out[k * terms + m] = column_dot(self.axes + k * self.rows, table + m, terms,
                                                    self.rows)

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


cdef inline double column_dot(const double* axis, const double* column, Py_ssize_t step,
                              Py_ssize_t rows) noexcept nogil:
    cdef Py_ssize_t j
    cdef double even = 0, odd = axis[rows - 1] * column[(rows - 1) * step] if rows % 2 else 0
    for j in range(rows // 2):
        even += axis[2 * j] * column[2 * j * step]
        odd += axis[2 * j + 1] * column[(2 * j + 1) * step]
    return even + odd
