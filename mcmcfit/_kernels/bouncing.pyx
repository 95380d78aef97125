"""The discrete bouncy particle sampler (Sherlock and Thiery 2022), for a mass with steep edges."""

cimport cython
from libc.math cimport INFINITY, ceil, exp, expm1, log, sqrt
from libc.string cimport memcpy

from mcmcfit._kernels.linalg cimport add_scaled, combine, dot, solve_lower
from mcmcfit._kernels.target cimport TargetKernel
from mcmcfit._kernels.variates cimport accepts, bitgen_t, fill_normal, uniform

import numpy as np

cdef double MOST_STEPS = 1000
cdef double TURNS = 0.08  # the share of steps that should end in turning back


cdef struct Tuning:
    double step
    double age  # sweeps since the root last changed
    double seen  # positions in the sums
    double due  # the sweep of the next refit


@cython.final
cdef class Bouncing(TargetKernel):
    """Steps in a straight line while Metropolis accepts them. A refused step is continued with the
    velocity reflected in the gradient there, and if that is refused too the particle turns back.

    Leapfrog needs steps as short as an edge is steep; these need only be shorter than the room
    between edges. Burn-in tunes them, and fits `root` (lower triangular) to the covariance.
    """

    cdef Tuning* tune
    cdef double* root
    cdef double* sums
    cdef double* origin
    cdef double* velocity
    cdef double* reflected
    cdef double* normal
    cdef double* ahead
    cdef double* beyond
    cdef double* work
    cdef double* zeros

    def __init__(self, state, /, *, target, root):
        self.attach(target)
        state.setdefault("bounce_root", np.array(root, float))
        state.setdefault("bounce_tuning", np.array([0.1, 0, 0, 10]))
        self.root = self.carried("bounce_root", self.dim * self.dim)
        self.tune = <Tuning*>self.carried("bounce_tuning", 4)
        self.sums = self.carried("bounce_sums", (self.dim + 1) * self.dim)
        self.origin = self.carried("bounce_origin", self.dim)
        self.velocity, self.reflected = self.scratch(self.dim), self.scratch(self.dim)
        self.ahead, self.beyond = self.scratch(self.dim), self.scratch(self.dim)
        self.normal, self.work = self.scratch(self.dim), self.scratch(self.dim)
        self.zeros = self.scratch(self.dim)

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        cdef double length = self.tune.step * (0.5 + uniform(rng))
        cdef double duration = 1.5 + 0.75 * sqrt(self.dim)  # in standard deviations
        cdef double turns = 0, steps = min(ceil(duration / self.tune.step), MOST_STEPS)
        cdef bint moved
        fill_normal(rng, self.dim, self.velocity)
        for _ in range(<Py_ssize_t>steps):
            moved = self.move(rng, length)
            turns += not moved
            self.count(moved)
            if self.tuning:
                self.observe()
        if self.tuning:
            self.tune.age += 1
            self.tune.step *= exp(4 * (TURNS - turns / steps) / (self.tune.age + 2) ** 0.6)
            self.tune.step = min(max(self.tune.step, 1e-12), 1.0)
        return 0

    cdef double reach(self, double* out, const double* start, double* velocity,
                      double length) except? -1 nogil:
        """Step from `start` to `out`, and return the log density there."""
        cdef Py_ssize_t i
        cdef double density
        for i in range(self.dim):
            out[i] = start[i] + length * dot(self.root + i * self.dim, velocity, i + 1)
        self.target.log_densities(out, 1, &density)
        return density

    cdef int move(self, bitgen_t* rng, double length) except -1 nogil:
        """1 if the particle has moved, or 0 if it has turned back."""
        cdef Py_ssize_t i, dim = self.dim
        cdef double here = self.density[0], beyond = -INFINITY, squares
        cdef double ahead = self.reach(self.ahead, self.position, self.velocity, length)
        if accepts(rng, ahead - here):
            return self.take(self.ahead, ahead)
        self.target.force(self.ahead, self.work)
        combine(self.normal, self.zeros, self.root, dim, self.work, dim, dim)
        squares = dot(self.normal, self.normal, dim)
        if 0 < squares < INFINITY:
            memcpy(self.reflected, self.velocity, dim * sizeof(double))
            add_scaled(self.reflected, -2 * dot(self.normal, self.velocity, dim) / squares,
                       self.normal, dim)
            beyond = self.reach(self.beyond, self.ahead, self.reflected, length)
        # Delayed rejection: the way back must be refused at `ahead` too.
        if beyond > ahead and accepts(
                rng, beyond - here + log(expm1(ahead - beyond) / expm1(ahead - here))):
            self.velocity, self.reflected = self.reflected, self.velocity
            return self.take(self.beyond, beyond)
        for i in range(dim):
            self.velocity[i] = -self.velocity[i]
        return 0

    cdef int take(self, const double* point, double density) noexcept nogil:
        memcpy(self.position, point, self.dim * sizeof(double))
        self.density[0] = density
        return 1

    cdef void observe(self) noexcept nogil:
        """Sum the position's standardised offset from the window's first, and its products."""
        cdef Py_ssize_t i, dim = self.dim
        if self.tune.seen == 0:
            memcpy(self.origin, self.position, dim * sizeof(double))
        self.tune.seen += 1
        for i in range(dim):
            self.work[i] = self.position[i] - self.origin[i]
        solve_lower(self.root, self.work, dim)
        for i in range(dim):
            add_scaled(self.sums + i * dim, self.work[i], self.work, dim)
        add_scaled(self.sums + dim * dim, 1.0, self.work, dim)

    cdef int adapt(self, Py_ssize_t sweep, Py_ssize_t burnin) except -1 nogil:
        if self.tune.due <= sweep <= 0.9 * burnin:
            with gil:
                self._refit()
            self.tune.due, self.tune.age = 1.25 * sweep + 10, 0
        return 0

    def _refit(self):
        """The old shape counts for half a sweep in each dimension, at the new one's size."""
        cdef Py_ssize_t dim = self.dim
        root = self.state["bounce_root"].reshape(dim, dim)
        sums = self.state["bounce_sums"].reshape(dim + 1, dim) / self.tune.seen
        spread = sums[:dim] - np.outer(sums[dim], sums[dim])
        size, doubt = np.median(np.diag(spread)), dim / (dim + 2 * self.tune.age)
        if size > 1e-14 * spread.max() and abs(root).max() < 1e100:
            root[:] = root @ np.linalg.cholesky((1 - doubt) * spread + doubt * size * np.eye(dim))
        self.state["bounce_sums"][:] = self.tune.seen = 0
