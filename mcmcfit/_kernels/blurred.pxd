# The chance of a 1 when the log odds have a normal error: the mean of expit(eta + error).
#
# The logistic distribution is within 2.1e-9 of a mixture of eight normal ones (Monahan and
# Stefanski 1992), each of which the error only widens. The far tail keeps its digits by the
# identity chance(eta) = exp(eta + variance / 2) chance(-eta - variance).

from mcmcfit._kernels.vecmath cimport bell, magnitude, real, scaled_tail, vlog


cdef extern from "<math.h>" nogil:
    double sqrt(double)
    float sqrtf(float)


cdef inline real root_of(real x) noexcept nogil:
    if real is float:
        return sqrtf(x)
    else:
        return sqrt(x)


cdef inline void blur(real* eta, real* variance, real* logs, Py_ssize_t count) noexcept nogil:
    """Write each log chance, and replace eta and the variance by its slopes in them."""
    cdef double[8] shares = [
        0.003246343272134, 0.051517477033972, 0.195077912673858, 0.315569823632818,
        0.274149576158423, 0.131076880695470, 0.027912418727972, 0.001449567805354]
    cdef double[8] inverse_sds = [
        1.365340806296348, 1.059523971016916, 0.830791313765644, 0.650732166639391,
        0.508135425366489, 0.396313345166341, 0.308904252267995, 0.238212616409306]
    cdef real[64] place, chance, by_place, by_variance
    cdef real share, own, inverse, x, height, tail, tilt
    cdef Py_ssize_t i, k, run
    while count > 0:
        run = min(count, 64)
        for i in range(run):
            place[i] = magnitude(eta[i] + <real>0.5 * variance[i]) - <real>0.5 * variance[i]
            chance[i] = by_place[i] = by_variance[i] = 0
        for k in range(8):
            share, own = <real>shares[k], <real>(1 / (inverse_sds[k] * inverse_sds[k]))
            for i in range(run):
                inverse = <real>1 / root_of(own + variance[i])
                x = place[i] * inverse
                height = share * bell(x)
                tail = height * scaled_tail(magnitude(x))
                chance[i] += tail if x < 0 else share - tail
                by_place[i] += height * inverse
                by_variance[i] -= <real>0.5 * height * x * inverse * inverse
        for i in range(run):
            tilt, inverse = eta[i] + <real>0.5 * variance[i], <real>0.3989422804014327 / chance[i]
            x, height = by_place[i] * inverse, by_variance[i] * inverse
            chance[i] = vlog(chance[i]) + (tilt if tilt < 0 else <real>0)
            by_place[i] = <real>1 - x if tilt < 0 else x
            by_variance[i] = height + <real>0.5 - x if tilt < 0 else height
        for i in range(run):
            logs[i], eta[i], variance[i] = chance[i], by_place[i], by_variance[i]
        eta, variance, logs, count = eta + run, variance + run, logs + run, count - run
