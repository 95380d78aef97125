# Small matrices, one for each of n groups or draws, laid out as (row, column, lane) for vector
# loops. A Cholesky factor here holds the inverse of its diagonal.

from libc.math cimport sqrt

from mcmcfit._kernels.vecmath cimport real


cdef inline void set_product(real* out, const real* a, const real* b, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t g
    for g in range(n):
        out[g] = a[g] * b[g]


cdef inline void add_product(real* out, const real* a, const real* b, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t g
    for g in range(n):
        out[g] += a[g] * b[g]


cdef inline void cut_product(double* out, const double* a, const double* b,
                             Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t g
    for g in range(n):
        out[g] -= a[g] * b[g]


cdef inline void inner(double* out, const double* a, Py_ssize_t a_step, const double* b,
                       Py_ssize_t b_step, Py_ssize_t q, Py_ssize_t n) noexcept nogil:
    """Each group's inner product of two q-vectors, whose entries are `step` lanes apart."""
    cdef Py_ssize_t k
    set_product(out, <double*>a, <double*>b, n)
    for k in range(1, q):
        add_product(out, <double*>a + k * a_step * n, <double*>b + k * b_step * n, n)


cdef inline void factor_gram(double* factor, const double* m, Py_ssize_t q,
                             Py_ssize_t n) noexcept nogil:
    """The Cholesky factor of I + M'M."""
    cdef Py_ssize_t i, j
    for i in range(q):
        for j in range(i + 1):
            inner(factor + (i * q + j) * n, m + i * n, q, m + j * n, q, q, n)
    factor_with_identity(factor, q, n)


cdef inline void factor_with_identity(double* factor, Py_ssize_t q, Py_ssize_t n) noexcept nogil:
    """Replace the lower triangle of A by the Cholesky factor of I + A."""
    cdef Py_ssize_t i, j, k, g
    cdef double* entry
    for i in range(q):
        for j in range(i + 1):
            entry = factor + (i * q + j) * n
            for k in range(j):
                cut_product(entry, factor + (i * q + k) * n, factor + (j * q + k) * n, n)
            if j < i:
                set_product(entry, entry, factor + (j * q + j) * n, n)
            else:
                for g in range(n):
                    entry[g] = 1 / sqrt(1 + (entry[g] if entry[g] > 0 else 0))


cdef inline void forward(const double* factor, double* x, Py_ssize_t q,
                         Py_ssize_t n) noexcept nogil:
    """x = inverse(L) x."""
    cdef Py_ssize_t i, k
    for i in range(q):
        for k in range(i):
            cut_product(x + i * n, factor + (i * q + k) * n, x + k * n, n)
        set_product(x + i * n, x + i * n, <double*>factor + (i * q + i) * n, n)


cdef inline void backward(const double* factor, double* x, Py_ssize_t q,
                          Py_ssize_t n) noexcept nogil:
    """x = inverse(L') x."""
    cdef Py_ssize_t i, k
    for i in range(q - 1, -1, -1):
        for k in range(i + 1, q):
            cut_product(x + i * n, factor + (k * q + i) * n, x + k * n, n)
        set_product(x + i * n, x + i * n, <double*>factor + (i * q + i) * n, n)
