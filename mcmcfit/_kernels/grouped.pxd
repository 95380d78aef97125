from mcmcfit._kernels.group_scales cimport GroupScales


cdef struct Block:
    const double* data  # [R, T, t]
    double* m  # R @ root / sd
    double* factor  # of I + M'M
    double* seen  # (t - T x) / sd
    double* mean  # of the effects, on the scale where their prior is standard normal
    double* error  # seen - M @ mean


cdef class Grouped(GroupScales):
    cdef Py_ssize_t blocks, lanes, block_stride
    cdef double count
    cdef const double* groups
    cdef const double* within
    cdef double* space
    cdef double* m_slopes
    cdef Block block(self, Py_ssize_t index) noexcept nogil
    cdef Block condition(self, Py_ssize_t index) noexcept nogil
    cdef void loosen(self, Py_ssize_t index, const Block* block) noexcept nogil
    cdef double log_volume(self, const Block* block) noexcept nogil
    cdef void whiten(self, const Block* block) noexcept nogil
    cdef void gather_slopes(self, const Block* block, const double* seen_slopes) noexcept nogil
