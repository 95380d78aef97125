"""Coordinates for a regression's coefficients and the covariance of its groups' effects."""

from libc.math cimport sqrt
from libc.string cimport memcmp, memcpy, memset

from mcmcfit._kernels.covariance cimport covariance_prior, covariance_slopes, set_covariance
from mcmcfit._kernels.linalg cimport add_scaled, combine, dot
from mcmcfit._kernels.vecmath cimport vexp, vlog

import numpy as np


cdef class GroupScales(Likelihood):
    """The effects in the user's units are effect_basis @ effects.

    A point is v, then the offsets from `origin` of the `covariance` coordinates and of any log sd.
    With `known`, as in the working model of a logit, the rows' sd is 1 and that is a further one.
    The coefficients are shift + basis @ x, where x is v stretched as the sds grow, which undoes
    the funnel of a few groups. Each row of `shares` has the part of x's precision that is the
    prior's, then the parts of the rest of its variance that are constant and due to each sd.

    x also moves along `drift` as the latent sd swells: that of the effects and a logistic error.
    If the rows are `blurred`, it is that of the further and the logistic error, and the effects'
    sds swell with it, since binary outcomes know only their ratios to it.

    Groups of one row know only the sum of the rows' variance and the intercept's. Given a `Tie`,
    their coordinates are the log of the sds' ratio, and the log sd less its trend in that ratio.
    """

    def __init__(self, state, /, *, shift, basis, origin, shares, effect_basis, double df, scale,
                 bint known, drift, bint blurred, tie):
        cdef Py_ssize_t p = len(shift), q = len(effect_basis)
        self.locate(shift, basis, len(origin))
        self.q, self.leading, self.known, self.blurred = q, self.dim, known, blurred
        self.noisy = len(origin) > q * (q + 1) // 2
        self.width, self.scales = p + q * q + self.noisy, q + self.noisy
        self.origin = self.bind(origin, q * (q + 1) // 2 + self.noisy)
        self.shares = self.bind(shares, p * (self.scales + 2))
        self.drift, self.first_variance = self.bind(drift, p), self.latent_variance(self.origin)
        self.effect_basis = self.bind(effect_basis, q * q)
        self.arguments = origin, effect_basis
        self.covariance = Covariance(
            q, df, self.bind(np.eye(q) if scale is None else scale, q * q), self.scratch(q * q),
            self.scratch(q * q), self.scratch(q * q), self.scratch(q * q), self.scratch(q * q))
        if scale is None:
            self.covariance.scale = NULL
        self.tie.term, self.tie.ratio, self.tie.within = tie or (-1, 0, 0)
        self.last, self.absolute = self.scratch(self.dim), self.scratch(len(origin))
        self.extra_slopes = self.scratch(len(origin))
        self.last[0] = np.nan
        self.growth, self.stretch = self.scratch(self.scales), self.scratch(p)
        self.stretch_slopes, self.zeros = self.scratch(p), self.scratch(p)
        self.x, self.x_slopes = self.scratch(2 * (p + 1)), self.scratch(p + 1)
        self.root_slopes, self.columns = self.scratch(q * q), self.scratch(q * q)
        self.user_root = self.scratch(q * q)

    cdef double latent_variance(self, const double* log_sds) noexcept nogil:
        """In the prior's unit of 2.5, in which a logistic error's is about a half."""
        cdef double total = 0.5
        cdef Py_ssize_t k
        if self.blurred:
            return total + vexp(2 * log_sds[self.leading - self.coefficients - 1]) / 6.25
        for k in range(self.q):
            total += vexp(2 * log_sds[k])
        return total

    cdef void place(self, const double* point) noexcept nogil:
        """Set all that does not depend on the groups, unless the point is the last one."""
        cdef Py_ssize_t j, k, p = self.coefficients, q = self.q, extras = self.leading - p
        cdef const double* share
        cdef double spread, inverse
        if memcmp(point, self.last, self.leading * sizeof(double)) == 0:
            return
        memcpy(self.last, point, self.leading * sizeof(double))
        for k in range(extras):
            self.absolute[k] = self.origin[k] + point[p + k]
        if self.tie.term >= 0:
            self.absolute[extras - 1] += trend(&self.tie, point[p + self.tie.term])
            self.absolute[self.tie.term] += self.absolute[extras - 1] - self.origin[extras - 1]
        self.variance = self.latent_variance(self.absolute)
        self.swell = sqrt(self.variance / self.first_variance)
        for k in range(q * self.blurred):
            self.absolute[k] += vlog(self.swell)
        set_covariance(&self.covariance, self.absolute)
        self.sd = vexp(self.absolute[extras - 1]) if self.noisy else 1
        inverse = 1 if self.known else 1 / self.sd
        for k in range(self.scales):
            j = k if k < q else extras - 1
            self.growth[k] = vexp(2 * (self.absolute[j] - self.origin[j]))
        for j in range(p):
            share = self.shares + j * (self.scales + 2)
            spread = share[1] + dot(<double*>share + 2, self.growth, self.scales)
            self.stretch[j] = sqrt(spread / (share[0] * spread + 1 - share[0]))
            self.stretch_slopes[j] = (1 - share[0]) * (self.stretch[j] / spread) ** 2
            self.x[j] = self.stretch[j] * point[j] + (self.swell - 1) * self.drift[j]
            self.x[p + 1 + j] = -self.x[j] * inverse
        self.x[2 * p + 1] = inverse  # so that the second half of x takes [T, t] to (t - T x) / sd
        for j in range(q):
            for k in range(j, q):
                self.columns[j * q + k] = self.covariance.root[k * q + j] * inverse

    cdef void begin_slopes(self, double* out) noexcept nogil:
        memset(out, 0, self.leading * sizeof(double))
        memset(self.x_slopes, 0, self.coefficients * sizeof(double))
        memset(self.root_slopes, 0, self.q * self.q * sizeof(double))

    cdef void end_slopes(self, double* out) noexcept nogil:
        covariance_prior(&self.covariance, self.root_slopes)
        covariance_slopes(&self.covariance, self.root_slopes, self.extra_slopes)
        self.push_slopes(0, out)

    cdef void push_slopes(self, double jacobians, double* out) noexcept nogil:
        """Add what `x_slopes` and `extra_slopes` mean for the point, and clear the latter.

        The slope of the stretch's log Jacobian is counted `jacobians` times.
        """
        cdef Py_ssize_t j, k, p = self.coefficients, last = self.leading - p - 1
        cdef double* extra = self.extra_slopes
        cdef double by_spread
        for j in range(p):
            out[j] += self.x_slopes[j] * self.stretch[j]
            by_spread = self.stretch_slopes[j] * (
                self.x_slopes[j] * self.stretch[j] * self.last[j] + jacobians)
            for k in range(self.scales):
                extra[k if k < self.q else last] += (
                    by_spread * self.shares[j * (self.scales + 2) + 2 + k] * self.growth[k])
        for k in range(self.q * self.blurred):
            self.add_swell_slope(extra[k])
        self.add_swell_slope(self.swell * dot(self.x_slopes, <double*>self.drift, p))
        if self.tie.term >= 0:
            extra[last] += extra[self.tie.term]
            extra[self.tie.term] += extra[last] * self.tie.slope
        for k in range(last + 1):
            out[p + k] += extra[k]
            extra[k] = 0

    cdef void add_swell_slope(self, double slope) noexcept nogil:
        """Pass a slope in log(swell) on to `extra_slopes`."""
        cdef Py_ssize_t k, last = self.leading - self.coefficients - 1
        if self.blurred:
            self.extra_slopes[last] += slope * (1 - 0.5 / self.variance)
            return
        for k in range(self.q):
            self.extra_slopes[k] += slope * vexp(2 * self.absolute[k]) / self.variance

    cdef double log_jacobian(self, const double* point) noexcept nogil:
        cdef Py_ssize_t j
        self.place(point)
        cdef double total = 2 * vlog(self.sd)
        for j in range(self.coefficients):
            total += vlog(self.stretch[j])
        return total

    cdef void pull_back(self, const double* point, const double* slopes,
                        double* out) noexcept nogil:
        cdef Py_ssize_t p = self.coefficients
        self.place(point)
        combine(self.x_slopes, self.zeros, self.basis, p, slopes, p, p)
        if self.noisy:
            self.extra_slopes[self.leading - p - 1] = 2 + 2 * self.sd ** 2 * slopes[self.width - 1]
        self.push_slopes(1, out)

    cdef void record(self, const double* point, double* row) noexcept nogil:
        cdef Py_ssize_t i, j, p = self.coefficients, q = self.q
        cdef double* root = self.user_root
        self.place(point)
        combine(row, self.shift, self.basis_transposed, p, self.x, p, p)
        memset(root, 0, q * q * sizeof(double))
        for i in range(q):
            for j in range(q):
                add_scaled(root + i * q, self.effect_basis[i * q + j],
                           self.covariance.root + j * q, j + 1)
            for j in range(i + 1):
                row[p + i * q + j] = dot(root + i * q, root + j * q, q)
                row[p + j * q + i] = row[p + i * q + j]
        if self.noisy:
            row[self.width - 1] = self.sd * self.sd

    def log_prior(self, const double[::1] point):
        """What `log_density` has of the covariance's prior, and the log Jacobian."""
        cdef double jacobian = self.log_jacobian(&point[0])
        return covariance_prior(&self.covariance, NULL), jacobian

    def point_of(self, parameters):
        """The inverse of `record`, with NaN for a covariance that is not positive definite."""
        cdef Py_ssize_t j, p = self.coefficients, q = self.q
        (shift, basis), (origin, effect_basis) = self.coordinates, self.arguments
        inverse, point = np.linalg.inv(effect_basis), np.zeros(self.dim)
        try:
            root = np.linalg.cholesky(inverse @ parameters[p:p + q * q].reshape(q, q) @ inverse.T)
        except np.linalg.LinAlgError:
            return point + np.nan
        remainders = np.sqrt(np.cumsum(root[:, ::-1] ** 2, axis=1))[:, ::-1]
        below = np.tril_indices(q, -1)
        point[p:self.leading] = np.concatenate([
            np.log(remainders[:, 0]), np.arctanh(root[below] / remainders[below]),
            0.5 * np.log(parameters[p + q * q:])]) - origin
        if self.tie.term >= 0:
            point[p + self.tie.term] -= point[self.leading - 1]
            point[self.leading - 1] -= trend(&self.tie, point[p + self.tie.term])
        self.last[0] = np.nan
        self.parameters(point)
        if self.blurred:
            point[p:p + q] -= np.log(self.swell)
            self.parameters(point)
        point[:p] = np.linalg.solve(basis, parameters[:p] - shift)
        for j in range(p):
            point[j] = (point[j] - self.x[j]) / self.stretch[j]
        return point

    def wall_at(self, Py_ssize_t index, double value):
        """For a coefficient, if none is stretched, or else for the variance."""
        if index < self.coefficients:
            return super().wall_at(index, value)
        wall = np.zeros(self.dim + 1)
        wall[self.leading - 1] = 1
        wall[self.dim] = self.origin[self.leading - self.coefficients - 1] - 0.5 * np.log(value)
        return wall


cdef inline double trend(Tie* tie, double log_ratio) noexcept nogil:
    """How the rows' likeliest log sd falls as the ratio rises. It sets the `slope` too."""
    cdef double ratio = tie.ratio * vexp(2 * log_ratio)
    cdef double between = (1 - tie.within) * (1 + tie.ratio) / (1 + ratio)
    tie.slope = -between / (tie.within + between) * ratio / (1 + ratio)
    return 0.5 * vlog(tie.within + between)
