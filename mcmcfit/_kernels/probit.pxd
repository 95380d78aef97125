from mcmcfit._kernels.rows cimport RowLikelihood
from mcmcfit._kernels.vecmath cimport at_least, at_most, bell


cdef class Probit(RowLikelihood):
    pass


cdef inline double log_phi_third(double least) noexcept nogil:
    """A bound on the third derivative of log Phi, from `least` upwards."""
    # With m = phi / Phi it is m ((x + m) (x + 2 m) - 1), which peaks under 0.296. From 1.5 on,
    # m < 0.43 exp(-x^2 / 2), the bracket is under x^2, and both fall.
    least = at_least(least, 1.5)
    return at_most(0.43 * least * least * bell(least), 0.296)
