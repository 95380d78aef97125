from mcmcfit._kernels.covariance cimport Covariance
from mcmcfit._kernels.likelihood cimport Likelihood


cdef struct Tie:
    Py_ssize_t term
    double ratio  # of its variance to the rows', in a typical group's mean at the origin
    double within  # the share of the degrees of freedom that lie within groups
    double slope


cdef class GroupScales(Likelihood):
    cdef Tie tie
    cdef Covariance covariance
    cdef Py_ssize_t q, leading, scales
    cdef bint noisy, known, blurred
    cdef double sd, first_variance, variance, swell
    cdef object arguments
    cdef const double* origin
    cdef const double* shares
    cdef const double* drift
    cdef const double* effect_basis
    cdef double* last
    cdef double* absolute
    cdef double* extra_slopes
    cdef double* growth
    cdef double* stretch
    cdef double* stretch_slopes
    cdef double* x
    cdef double* x_slopes
    cdef double* root_slopes
    cdef double* columns  # of the covariance's root, over the rows' sd
    cdef double* user_root
    cdef double* zeros
    cdef double latent_variance(self, const double* log_sds) noexcept nogil
    cdef void place(self, const double* point) noexcept nogil
    cdef void begin_slopes(self, double* out) noexcept nogil
    cdef void push_slopes(self, double jacobians, double* out) noexcept nogil
    cdef void add_swell_slope(self, double slope) noexcept nogil
    cdef void end_slopes(self, double* out) noexcept nogil
