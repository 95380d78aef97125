from mcmcfit._kernels.kernel cimport Part
from mcmcfit._kernels.loadings cimport Loadings


cdef class Guide(Part):
    cdef Py_ssize_t rows, step, variables, factors
    cdef const float* standins
    cdef const double* blurs
    cdef const float* ones
    cdef double* weights
    cdef double* root
    cdef double* covariance
    cdef double* gains
    cdef double* products
    cdef double* by_gains
    cdef double* by_precision
    cdef double* totals
    cdef float* multiples
    cdef float* means
    cdef float* noise
    cdef void aim(self, Loadings loadings) noexcept nogil
    cdef double place(self, const double* noise, double* scores) noexcept nogil
    cdef void standardise(self, const double* scores, double* noise) noexcept nogil
    cdef void place_roughly(self, const double* noise, float* scores) noexcept nogil
    cdef void pass_back(self, Loadings loadings, float* by_scores, double* by_noise) noexcept nogil
    cdef void sum_over_rows(self, Loadings loadings, float* by_scores) noexcept nogil
