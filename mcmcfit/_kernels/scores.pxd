from mcmcfit._kernels.guide cimport Guide
from mcmcfit._kernels.kernel cimport Part
from mcmcfit._kernels.loadings cimport Loadings
from mcmcfit._kernels.ratings cimport Ratings


cdef class Scores(Part):
    cdef Guide guide
    cdef Ratings ratings
    cdef Py_ssize_t rows, step, factors
    cdef const double* values
    cdef const float* float_values
    cdef const double* counts
    cdef double* scores
    cdef double* residuals
    cdef float* float_scores
    cdef float* float_residuals
    cdef float* pulls
    cdef double log_density(self, Loadings loadings, const double* noise) noexcept nogil
    cdef void force(self, Loadings loadings, const double* noise, double* by_noise) noexcept nogil
