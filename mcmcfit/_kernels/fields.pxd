from mcmcfit._kernels.pairs cimport Graph, Pair
from mcmcfit._kernels.ridges cimport Ridges
from mcmcfit._kernels.tables cimport Tables
from mcmcfit._kernels.target cimport Target


cdef struct FieldPrior:
    double mean, variance  # of each component's level
    double df, squares  # the field's variance is inverse gamma(df / 2, squares / 2)


cdef class Fields(Target):
    cdef Tables tables
    cdef Graph graph
    cdef Ridges* ridges
    cdef const FieldPrior* priors
    cdef Py_ssize_t count, components
    cdef const int* component
    cdef const int* starts  # of the components
    cdef const int* places
    cdef const double* stake
    cdef const double* degree
    cdef double[2] precisions
    cdef double balance  # see `confounding`
    cdef double* reference  # rates, as (2, node); then two precisions, and the updates so far
    cdef double* last
    cdef double* logits
    cdef double* work
    cdef double* pulls
    cdef double* levels
    cdef double* heights
    cdef void linearise(self) noexcept nogil
    cdef void linearise_table(self, size_t i) noexcept nogil
    cdef void sum_levels(self, const double* logits) noexcept nogil
    cdef void place(self, const double* point) noexcept nogil
    cdef void locate(self, double* point) noexcept nogil
    cdef double squares(self, Py_ssize_t k) noexcept nogil
    cdef double log_prior(self) noexcept nogil

    cdef inline Pair both_precisions(self) noexcept nogil:
        return Pair(self.precisions[0], self.precisions[1])

    cdef inline double level_slope(self, Py_ssize_t i, Py_ssize_t k) noexcept nogil:
        return (self.priors[k].mean - self.levels[2 * self.component[i] + k]) * (
            self.stake[i] / self.priors[k].variance)

    cdef inline double freedom(self, Py_ssize_t k) noexcept nogil:
        return self.graph.nodes - self.components + self.priors[k].df
