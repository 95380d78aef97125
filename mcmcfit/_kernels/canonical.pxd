# Binomial (if `logistic`) and Poisson rows, whose log likelihood is total * eta - size * cumulant.

from mcmcfit._kernels.linalg cimport dot, sum_of_logs
from mcmcfit._kernels.vecmath cimport at_least, decay, magnitude, real, vexp, vlog

cdef enum:
    OFFSET, TOTAL, SIZE, RANDOM  # the rows' columns are these, the random terms, then the design


cdef inline void to_cumulants(double* eta, Py_ssize_t count, bint logistic) noexcept nogil:
    cdef Py_ssize_t i
    if logistic:
        for i in range(count):
            eta[i] = at_least(eta[i], 0.0) + vlog(1 + decay(magnitude(eta[i])))
    else:
        for i in range(count):
            eta[i] = vexp(eta[i])


cdef inline double sum_cumulants(double* eta, double* sizes, Py_ssize_t count, bint logistic,
                                 bint binary) noexcept nogil:
    """It overwrites eta. If the sizes are `binary`, all 0 or 1, one log serves many rows."""
    cdef double[256] factors
    cdef double total = 0
    cdef Py_ssize_t i, run, done = 0
    if not binary:
        to_cumulants(eta, count, logistic)
    while binary and done < count:
        run = min(count - done, 256)
        for i in range(run):
            factors[i] = 1 + sizes[done + i] * decay(magnitude(eta[done + i]))
            eta[done + i] = at_least(eta[done + i], 0.0)
        total += sum_of_logs(factors, run)
        done += run
    return total + dot(eta, sizes, count)


cdef inline void to_means(real* eta, Py_ssize_t count, bint logistic) noexcept nogil:
    """The cumulant's slopes. The floor keeps clear of subnormal numbers, which are slow."""
    cdef Py_ssize_t i
    if logistic:
        for i in range(count):
            eta[i] = <real>1 / (<real>1 + vexp(-at_least(eta[i], <real>-50)))
    else:
        for i in range(count):
            eta[i] = vexp(at_least(eta[i], <real>-50))
