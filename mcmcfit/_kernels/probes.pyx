"""Python entry points to the inline maths and variates, and a counting kernel, for the tests."""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer

from mcmcfit._kernels cimport linalg, variates, vecmath
from mcmcfit._kernels.kernel cimport Kernel
from mcmcfit._kernels.variates cimport bitgen_t
from mcmcfit._kernels.vecmath cimport real

import numpy as np


def elementary(real[::1] x):
    """exp, log, log1p, the slope of log Phi and log Phi, one to a row."""
    result = np.empty((5, x.shape[0]))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t i
    for i in range(x.shape[0]):
        out[0, i], out[1, i] = vecmath.vexp(x[i]), vecmath.vlog(x[i])
        out[2, i] = vecmath.vlog1p(x[i])
        out[3, i], out[4, i] = vecmath.log_phi_slope(x[i]), vecmath.log_phi(x[i])
    return result


def solved(matrix, vector):
    """inverse(matrix) @ vector through the Cholesky factor, or None if there is none."""
    cdef double[:, ::1] lower = np.array(matrix, float)
    cdef double[::1] x = np.array(vector, float)
    if not linalg.cholesky(&lower[0, 0], x.shape[0]):
        return None
    linalg.solve_lower(&lower[0, 0], &x[0], x.shape[0])
    linalg.solve_upper(&lower[0, 0], &x[0], x.shape[0])
    return np.asarray(x)


def normals(bit_generator, Py_ssize_t rows, Py_ssize_t count):
    """Each row is one call of `fill_normal`."""
    cdef bitgen_t* rng = <bitgen_t*>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")
    cdef double[:, ::1] out = np.empty((rows, count))
    for i in range(rows):
        variates.fill_normal(rng, count, &out[i, 0])
    return np.asarray(out)


def normals_above(bit_generator, double bound, Py_ssize_t count):
    cdef bitgen_t* rng = <bitgen_t*>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")
    return np.array([variates.normal_above(rng, bound) for _ in range(count)])


@cython.final
cdef class Counter(Kernel):
    """Records its sweep, the last sweep that tuned, and a uniform; fails at sweep `failing`."""

    cdef double* counts
    cdef double failing

    def __init__(self, state, /, *, double failing=-1):
        self.width, self.failing = 3, failing
        self.counts = self.carried("counts", 3)

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        self.counts[0] += 1
        self.counts[2] = variates.uniform(rng)
        if self.counts[0] == self.failing:
            raise ArithmeticError("the counter failed")
        return 0

    cdef int adapt(self, Py_ssize_t sweep, Py_ssize_t burnin) except -1 nogil:
        self.counts[1] = sweep
        return 0

    cdef void record(self, double* row) noexcept nogil:
        row[0], row[1], row[2] = self.counts[0], self.counts[1], self.counts[2]
