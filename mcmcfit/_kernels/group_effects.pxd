cimport cython
from libc.stdint cimport uint64_t

from mcmcfit._kernels.group_modes cimport GroupModes


@cython.final
cdef class EffectSampler(GroupModes):
    cdef const uint64_t* keys
    cdef uint64_t* seeds
    cdef double* trial
    cdef double* kept_trial
    cdef void draw(self, Py_ssize_t group, uint64_t key, double* out,
                   Py_ssize_t stride) noexcept nogil
    cdef void place_trial(self) noexcept nogil
    cdef void wander(self, uint64_t* counters) noexcept nogil
    cdef void add_integral(self, const double[:, ::1] rule, double* out) noexcept nogil
