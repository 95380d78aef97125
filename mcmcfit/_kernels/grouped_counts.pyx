"""Binomial and Poisson regressions with correlated effects for each group."""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from mcmcfit._kernels.blurred cimport blur
from mcmcfit._kernels.canonical cimport OFFSET, RANDOM, SIZE, TOTAL, sum_cumulants, to_means
from mcmcfit._kernels.lanes cimport add_product
from mcmcfit._kernels.latent_effects cimport LatentEffects
from mcmcfit._kernels.linalg cimport combine, dot
from mcmcfit._kernels.lone_rows cimport LoneRows
from mcmcfit._kernels.vecmath cimport real, vlog

import numpy as np

from mcmcfit._kernels.kernel import aligned_zeros

cdef enum:
    STRIP = 16  # a panel's breadth is a multiple of this


@cython.final
cdef class GroupedCounts(LatentEffects):
    """`panels` is (column, panel, depth, lane); a lane's rows all belong to its group in `owners`.

    Groups that are one binary outcome are not among them, but in `lone`. Any error in each row is
    integrated out if the rows are `blurred`. If not, it is standardised like an effect and follows
    those in a point, and the panels end with the working weight and response.

    The force is in float32 unless `precise`.
    """

    cdef LoneRows lone
    cdef Py_ssize_t panel_count, stride, depth, breadth, height
    cdef bint logistic, binary, erring, precise
    cdef const double* panels
    cdef const double* weights
    cdef const float* float_panels
    cdef const int* owners
    cdef double* rows
    cdef float* float_rows
    cdef double* errors

    def __init__(self, state, /, *, working, extremes, panels, owners, lone, bint logistic,
                 bint precise):
        super().__init__(state, working=working, extremes=extremes,
                         group_count=owners.max(initial=-1) + 1)
        self.lone = LoneRows(state, columns=lone, p=self.coefficients, q=self.q)
        self.logistic, self.erring = logistic, self.noisy and not self.blurred
        self.binary = logistic and np.isin(panels[<int>SIZE], (0, 1)).all()
        _, self.panel_count, self.depth, self.breadth = np.shape(panels)
        self.height = self.depth * self.breadth
        self.stride = self.panel_count * self.height
        cdef Py_ssize_t columns = RANDOM + self.q + self.coefficients
        self.panels = self.bind(panels, (columns + 2 * self.erring) * self.stride)
        self.weights = self.panels + columns * self.stride
        self.owners = self.bind_ints(owners, self.panel_count * self.breadth)
        self.dim += self.erring * self.stride
        self.precise = precise or self.erring
        if not self.precise:
            floats = aligned_zeros(panels.size, np.float32)
            floats[:] = panels.ravel()
            self.float_panels = self.bind_floats(floats, panels.size)
        self.rows = self.scratch(3 * self.height + self.coefficients)
        self.float_rows = self.scratch_floats(3 * self.height + self.coefficients)
        self.errors = self.scratch(3 * self.height)

    cdef void disperse(self, const double* point, Py_ssize_t index) noexcept nogil:
        """Add a panel's errors to eta; keep them, their sds and the working residuals."""
        cdef Py_ssize_t i, height = self.height, stride = self.stride
        cdef const double* weight = self.weights + index * height
        cdef const double* standard = point + self.dim - (self.panel_count - index) * height
        cdef double variance = self.sd * self.sd
        cdef double* eta = self.rows
        cdef double* errors = self.errors
        cdef double* sd = errors + height
        cdef double* residual = errors + 2 * height
        for i in range(height):
            sd[i] = sqrt(variance / (1 + weight[i] * variance))
            residual[i] = weight[stride + i] - eta[i]
        for i in range(height):
            errors[i] = sd[i] * (sd[i] * weight[i] * residual[i] + standard[i])
            eta[i] += errors[i]

    cdef void disperse_slopes(self, const double* point, Py_ssize_t index,
                              double* out) noexcept nogil:
        """The reverse of `disperse`, from the slopes that have replaced eta."""
        cdef Py_ssize_t i, height = self.height
        cdef Py_ssize_t first = self.dim - (self.panel_count - index) * height
        cdef const double* weight = self.weights + index * height
        cdef double slope, share, error, sd, precision = 1 / (self.sd * self.sd)
        cdef double* slopes = self.rows
        cdef double* errors = self.errors
        cdef double by_sd = 0
        for i in range(height):
            error, sd = errors[i], errors[height + i]
            slope, share = slopes[i] - precision * error, weight[i] * sd * sd
            slopes[i] -= share * slope
            out[first + i] = sd * slope
            by_sd += (precision * error * error - share
                      + slope * (1 - share) * (error + share * errors[2 * height + i]))
        out[self.leading - 1] += by_sd

    cdef int log_densities(self, const double* points, Py_ssize_t count,
                           double* out) except -1 nogil:
        cdef Py_ssize_t b, index
        for b in range(count):
            self.unfold(points + b * self.dim)
            out[b] = self.log_effects_prior() + self.lone.log_likelihood(self.x, self.columns)
            for index in range(self.panel_count):
                out[b] += self.panel_density(points + b * self.dim, index)
        return 0

    cdef double panel_density(self, const double* point, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t i, height = self.height
        cdef double* panel = <double*>self.panels + index * height
        cdef double* eta = self.rows
        cdef double* sizes = panel + SIZE * self.stride
        cdef double* errors = self.errors
        cdef double total = 0, inverse = 1 / self.sd
        predict(self, index, panel, self.x, eta)
        if self.blurred:
            blur_panel(self, panel, eta)
            return dot(eta + 2 * height, sizes, height)
        if self.erring:
            self.disperse(point, index)
            for i in range(height):
                errors[height + i] = vlog(errors[height + i] * inverse)
            for i in range(height):
                total += errors[height + i]
            total -= 0.5 * inverse * inverse * dot(errors, errors, height)
        total += dot(eta, panel + TOTAL * self.stride, height)
        return total - sum_cumulants(eta, sizes, height, self.logistic, self.binary)

    cdef int gradient(self, const double* point, double* out) except -1 nogil:
        row_slopes(self, <double*>self.panels, self.rows, point, out)
        return 0

    cdef int force(self, const double* point, double* out) except -1 nogil:
        if self.precise:
            return self.gradient(point, out)
        row_slopes(self, <float*>self.float_panels, self.float_rows, point, out)
        return 0


cdef inline void blur_panel(GroupedCounts self, real* panel, real* eta) noexcept nogil:
    """Replace eta by the rows' slopes in it; then come those in the variance, and the logs."""
    cdef Py_ssize_t i, height = self.height
    cdef real variance = <real>(self.sd * self.sd)
    cdef real* total = panel + TOTAL * self.stride
    cdef real* size = panel + SIZE * self.stride
    for i in range(height):
        eta[i] *= total[i] + total[i] - size[i]
        eta[height + i] = variance
    blur(eta, eta + height, eta + 2 * height, height)
    for i in range(height):
        eta[i] *= total[i] + total[i] - size[i]


cdef inline void predict(GroupedCounts self, Py_ssize_t index, real* panel, real* x,
                         real* eta) noexcept nogil:
    """One panel's linear predictor. The room after it is used too."""
    cdef Py_ssize_t k, height = self.height
    combine(eta, panel + OFFSET * self.stride, panel + (RANDOM + self.q) * self.stride,
            self.stride, x, self.coefficients, height)
    for k in range(self.q):
        spread(eta + height, self.effects + k * self.blocks * self.lanes,
               self.owners + index * self.breadth, self.depth, self.breadth)
        add_product(eta, panel + (RANDOM + k) * self.stride, eta + height, height)


cdef inline void spread(real* out, const double* values, const int* owners, Py_ssize_t depth,
                        Py_ssize_t breadth) noexcept nogil:
    """Give each row its group's value."""
    cdef real[STRIP] lanes
    cdef Py_ssize_t strip, d, i
    for strip in range(breadth // STRIP):
        for i in range(STRIP):
            lanes[i] = <real>values[owners[strip * STRIP + i]]
        for d in range(depth):
            memcpy(out + d * breadth + strip * STRIP, lanes, sizeof(lanes))


cdef inline void collect(double* sums, real* a, real* b, const int* owners, Py_ssize_t depth,
                         Py_ssize_t breadth) noexcept nogil:
    """Add each row's a times b to its group's sum."""
    cdef real[STRIP] lanes
    cdef Py_ssize_t _, strip, at, i
    for strip in range(breadth // STRIP):
        at = strip * STRIP
        for i in range(STRIP):
            lanes[i] = 0
        for _ in range(depth):
            for i in range(STRIP):
                lanes[i] += a[at + i] * b[at + i]
            at += breadth
        for i in range(STRIP):
            sums[owners[strip * STRIP + i]] += lanes[i]


cdef void row_slopes(GroupedCounts self, real* panels, real* eta, const double* point,
                     double* out) noexcept nogil:
    cdef Py_ssize_t index, i, j, height = self.height, q = self.q
    cdef real* x = eta + 3 * height
    cdef real* panel
    cdef real* total
    cdef real* size
    self.unfold(point)
    self.begin_slopes(out)
    memset(self.effect_slopes, 0, q * self.blocks * self.lanes * sizeof(double))
    for j in range(self.coefficients):
        x[j] = <real>self.x[j]
    for index in range(self.panel_count):
        panel = panels + index * height
        predict(self, index, panel, x, eta)
        if self.erring:
            self.disperse(point, index)
        if self.blurred:
            blur_panel(self, panel, eta)
            out[self.leading - 1] += 2 * self.sd * self.sd * dot(
                eta + height, panel + SIZE * self.stride, height)
        else:
            total, size = panel + TOTAL * self.stride, panel + SIZE * self.stride
            to_means(eta, height, self.logistic)
            for i in range(height):
                eta[i] = total[i] - size[i] * eta[i]
        if self.erring:
            self.disperse_slopes(point, index, out)
        for j in range(self.coefficients):
            self.x_slopes[j] += dot(panel + (RANDOM + q + j) * self.stride, eta, height)
        for j in range(q):
            collect(self.effect_slopes + j * self.blocks * self.lanes,
                    panel + (RANDOM + j) * self.stride, eta, self.owners + index * self.breadth,
                    self.depth, self.breadth)
    for index in range(self.blocks):
        self.fold_slopes(index, out)
    self.lone.add_slopes(self.x, self.columns, self.x_slopes, self.root_slopes)
    self.end_slopes(out)
