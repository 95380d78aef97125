from mcmcfit._kernels.indicators cimport Indicators
from mcmcfit._kernels.loadings cimport Loadings
from mcmcfit._kernels.orientation cimport Orientation
from mcmcfit._kernels.scores cimport Scores
from mcmcfit._kernels.target cimport Target


cdef class Factors(Target):
    cdef Loadings loadings
    cdef Indicators indicators, scorer
    cdef Scores sampled
    cdef Orientation orientation
    cdef Py_ssize_t factors, parameters, rows, columns, rank
    cdef bint store_scores
    cdef const int* shown
    cdef const double* shift
    cdef const double* scale
    cdef const double* stretch
    cdef const double* origin
    cdef double* stretched
    cdef double* amounts
    cdef double* values
    cdef double* scores
    cdef double* noise
    cdef double* score_sums
    cdef void unpack(self, const double* point) noexcept nogil
    cdef void record_scores(self, const double* noise, double* out) noexcept nogil
