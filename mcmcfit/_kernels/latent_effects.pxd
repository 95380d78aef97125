from mcmcfit._kernels.grouped cimport Block, Grouped


cdef class LatentEffects(Grouped):
    cdef Py_ssize_t group_count
    cdef const double* extremes
    cdef double looseness
    cdef double* standard
    cdef double* whitened
    cdef double* effects
    cdef double* effect_slopes
    cdef double* vectors
    cdef double* spare
    cdef void unfold(self, const double* point) noexcept nogil
    cdef void loosen_slopes(self, Py_ssize_t index, const Block* block,
                            double* by_seen) noexcept nogil
    cdef double log_effects_prior(self) noexcept nogil
    cdef void fold_slopes(self, Py_ssize_t index, double* out) noexcept nogil
    cdef void write_effects(self, const double* point, double* out) noexcept nogil
