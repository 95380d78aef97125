"""Groups that are one binary outcome each, with their effects integrated out.

Such an effect only blurs its row's log odds. As a coordinate it would be normal on one side and
walled on the other, and thousands of them would pin the covariance wherever it stood.
"""

cimport cython

from mcmcfit._kernels.blurred cimport blur
from mcmcfit._kernels.canonical cimport OFFSET, RANDOM, SIZE, TOTAL
from mcmcfit._kernels.lanes cimport inner, set_product
from mcmcfit._kernels.linalg cimport combine, dot

cdef enum:
    RUN = 256
    # `work` holds runs of these, and of the random terms times the covariance's root.
    BY_ETA = 0
    BY_VARIANCE = RUN
    LOGS = 2 * RUN
    ZEROS = 3 * RUN
    TERMS = 4 * RUN


@cython.final
cdef class LoneRows(Part):
    """`columns` is (column, row) in `canonical`'s order, with q random terms and p in the design.

    `root` is the transpose of the covariance's Cholesky factor.
    """

    def __init__(self, state, /, *, columns, Py_ssize_t p, Py_ssize_t q):
        self.p, self.q, self.count = p, q, columns.shape[1]
        self.columns = self.bind(columns, (RANDOM + q + p) * self.count)
        self.work = self.scratch(TERMS + q * RUN)

    cdef Py_ssize_t weigh(self, Py_ssize_t start, const double* x,
                          const double* root) noexcept nogil:
        """Fill `work` for the run from `start`, and return its length."""
        cdef Py_ssize_t i, j, q = self.q, n = self.count, run = min(n - start, <Py_ssize_t>RUN)
        cdef const double* columns = self.columns + start
        cdef double* work = self.work
        cdef double[RUN] signs
        combine(work + BY_ETA, columns + OFFSET * n, columns + (RANDOM + q) * n, n, x, self.p, run)
        for i in range(run):
            signs[i] = 2 * columns[TOTAL * n + i] - 1
        for j in range(q):
            combine(work + TERMS + j * run, work + ZEROS, columns + (RANDOM + j) * n, n,
                    root + j * q + j, q - j, run)
        inner(work + BY_VARIANCE, work + TERMS, 1, work + TERMS, 1, q, run)
        set_product(work + BY_ETA, work + BY_ETA, &signs[0], run)
        blur(work + BY_ETA, work + BY_VARIANCE, work + LOGS, run)
        set_product(work + BY_ETA, work + BY_ETA, &signs[0], run)
        return run

    cdef double log_likelihood(self, const double* x, const double* root) noexcept nogil:
        cdef Py_ssize_t run, start = 0
        cdef double total = 0
        while start < self.count:
            run = self.weigh(start, x, root)
            total += dot(self.work + LOGS, <double*>self.columns + SIZE * self.count + start, run)
            start += run
        return total

    cdef void add_slopes(self, const double* x, const double* root, double* x_slopes,
                         double* root_slopes) noexcept nogil:
        """`root_slopes` are in the factor itself."""
        cdef Py_ssize_t j, k, run, start = 0, q = self.q, n = self.count
        cdef double* random
        cdef double* term
        while start < n:
            run, random = self.weigh(start, x, root), <double*>self.columns + RANDOM * n + start
            for j in range(self.p):
                x_slopes[j] += dot(random + (q + j) * n, self.work + BY_ETA, run)
            for j in range(q):
                term = self.work + TERMS + j * run
                set_product(term, term, self.work + BY_VARIANCE, run)
                for k in range(j, q):
                    root_slopes[k * q + j] += 2 * dot(random + k * n, term, run)
            start += run
