from mcmcfit._kernels.likelihood cimport Likelihood
from mcmcfit._kernels.panels cimport Panels

cdef enum:
    WIDE = 24  # past this many columns, `eta` has room for a batch


cdef struct Ball:
    # The points within `radius` standard deviations of `centre`, and each coordinate's deviation.
    const double* centre
    const double* spreads
    double radius


cdef inline double cube(double x) noexcept nogil:
    return x * x * x


cdef class RowLikelihood(Likelihood):
    cdef Panels panels
    cdef bint factored
    cdef readonly Py_ssize_t swing_count
    cdef double* eta
    cdef double* spare
    cdef float* float_eta
    cdef float* float_point
    cdef void terms(self, double* eta, double* factor, const double* response, Py_ssize_t count,
                    const double* point) noexcept nogil
    cdef void slopes(self, double* eta, const double* response, const double* weight,
                     Py_ssize_t count, const double* point, double* gradient) noexcept nogil
    cdef void float_slopes(self, float* eta, const float* response, const float* weight,
                           Py_ssize_t count, const double* point, double* gradient) noexcept nogil
    cdef double power(self, const double* point) noexcept nogil
    cdef double rest(self, const double* point) noexcept nogil
    cdef void add_rest_gradient(self, const double* point, double* out) noexcept nogil
    cdef void predict(self, double* eta, Py_ssize_t start, Py_ssize_t count,
                      const double* point) noexcept nogil
    cdef void multiply(self, const double* points, int count, Py_ssize_t start,
                       int rows) noexcept nogil
    cdef void whole_terms(self, double* eta, Py_ssize_t start, Py_ssize_t count,
                          const double* point) noexcept nogil
    cdef double row_term(self, Py_ssize_t row, const double* point) noexcept nogil
    cdef void unfold(self, const double* step, double* out) noexcept nogil
    cdef void swings(self, double* out, Py_ssize_t start, Py_ssize_t count,
                     const double* unfolded) noexcept nogil
    cdef void bound_third(self, double* out, Py_ssize_t start, const double* span,
                          Ball ball) noexcept nogil
