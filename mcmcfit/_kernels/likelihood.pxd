from mcmcfit._kernels.kernel cimport Part
from mcmcfit._kernels.target cimport Target

cdef enum:
    PANEL = 256  # rows to a panel, which then stays in the fastest cache for a whole batch


cdef struct Ball:
    # The points within `radius` standard deviations of `centre`, and each coordinate's deviation.
    const double* centre
    const double* spreads
    double radius


cdef inline double cube(double x) noexcept nogil:
    return x * x * x


cdef class Likelihood(Target):
    cdef Py_ssize_t coefficients
    cdef bint dilates
    cdef object coordinates
    cdef const double* shift
    cdef const double* basis
    cdef const double* basis_transposed
    cdef int locate(self, shift, basis, Py_ssize_t extras) except -1
    cdef double log_jacobian(self, const double* point) noexcept nogil
    cdef double dilate(self, double* point, double log_factor) noexcept nogil
    cdef void pull_back(self, const double* point, const double* slopes, double* out) noexcept nogil


cdef class Panels(Part):
    cdef Py_ssize_t rows, plain, height, columns
    cdef object arrays
    cdef const double* design
    cdef const double* offset
    cdef const double* weight
    cdef const double* response
    cdef const float* float_design
    cdef const float* float_offset
    cdef const float* float_weight
    cdef const float* float_response
    cdef int make_floats(self) except -1
    cdef double* at(self, Py_ssize_t row) noexcept nogil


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
