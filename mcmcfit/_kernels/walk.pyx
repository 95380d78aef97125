"""Local moves on any `Target`: a random walk and a slice sampler, each tuning itself in burn-in."""

cimport cython
from libc.math cimport exp, fabs, log, pow, sqrt
from libc.string cimport memcpy

from mcmcfit._kernels.bounds cimport confine, release
from mcmcfit._kernels.linalg cimport add_scaled, dot, solve_lower
from mcmcfit._kernels.target cimport BATCH, TargetKernel
from mcmcfit._kernels.variates cimport accepts, exponential, fill_normal, gamma, uniform

import numpy as np

cdef enum:
    MOST_WIDTHS = 32  # that a slice steps out
    MOST_SHRINKS = 200


@cython.final
cdef class Stride(Part):
    """A normal step, scale * root @ noise with `root` lower triangular.

    `tunes` is "nothing", "scale" (towards the acceptance rate of Roberts and Rosenthal 2001) or
    "shape" (also towards the covariance of the positions seen, as in Haario et al. 2001).
    """

    def __init__(self, state, /, *, root, tunes, prefix="stride_"):
        self.dim, self.prefix = len(root), prefix
        self.tunes_scale, self.tunes_shape = tunes != "nothing", tunes == "shape"
        self.goal = 0.234 + 0.21 / self.dim
        if prefix + "root" not in state:
            state[prefix + "root"] = np.array(root, float)
            scale = 2.38 / np.sqrt(self.dim) if self.tunes_scale else 1
            state[prefix + "progress"] = np.array([scale, 0, 0, 0, 20.0 * self.dim])
        self.root = self.carried(prefix + "root", self.dim * self.dim)
        self.progress = <Tuning*>self.carried(prefix + "progress", 5)
        self.origin = self.carried(prefix + "origin", self.dim)
        self.sums = self.carried(prefix + "sums", self.tunes_shape * (self.dim + 1) * self.dim)
        self.noise = self.scratch(self.dim)

    cdef void propose(self, bitgen_t* rng, const double* point, double* out) noexcept nogil:
        cdef Py_ssize_t i, dim = self.dim
        fill_normal(rng, dim, self.noise)
        for i in range(dim):
            out[i] = point[i] + self.progress.scale * dot(self.root + i * dim, self.noise, i + 1)

    cdef void observe(self, const double* point, double log_ratio) noexcept nogil:
        """Learn from a step of burn-in, which left the chain at `point`."""
        cdef Py_ssize_t i, dim = self.dim
        cdef Tuning* progress = self.progress
        cdef double chance = 1 if log_ratio >= 0 else exp(log_ratio) if log_ratio < 0 else 0
        if self.tunes_scale:
            progress.tried += 1
            progress.scale *= exp(2 * (chance - self.goal) * pow(progress.tried + 4, -0.6))
            progress.scale = min(max(progress.scale, 1e-30), 1e30)
        if self.tunes_shape:
            if progress.seen == 0:
                memcpy(self.origin, point, dim * sizeof(double))
            progress.seen += 1
            progress.moves += chance
            for i in range(dim):
                self.noise[i] = point[i] - self.origin[i]
            solve_lower(self.root, self.noise, dim)
            for i in range(dim):
                add_scaled(self.sums + i * dim, self.noise[i], self.noise, dim)
            add_scaled(self.sums + dim * dim, 1.0, self.noise, dim)

    cdef int adapt(self, Py_ssize_t sweep, Py_ssize_t burnin) except -1 nogil:
        """Refit the shape at growing intervals, leaving the last sweeps to settle the scale."""
        if self.tunes_shape and self.progress.due <= sweep <= 0.9 * burnin:
            self.progress.due = 1.25 * sweep + 20 * self.dim
            if self.progress.seen > 1:
                with gil:
                    self._refit()
        return 0

    def _refit(self):
        cdef Tuning* progress = self.progress
        cdef Py_ssize_t dim = self.dim
        root = self.state[self.prefix + "root"].reshape(dim, dim)
        sums = self.state[self.prefix + "sums"].reshape(dim + 1, dim)
        mean = sums[dim] / progress.seen
        spread = sums[:dim] / progress.seen - np.outer(mean, mean)
        # A walk needs about `dim` moves for one effective draw. The shape implied by its tuned
        # scale counts for `dim` such draws, which also keeps the result positive definite.
        ideal = 2.38 / np.sqrt(dim)
        trust = progress.moves / (progress.moves + dim * dim + 4)
        floor = (1 - trust) * (progress.scale / ideal) ** 2 + 1e-10 * np.trace(spread)
        if np.isfinite(floor) and abs(root).max() < 1e100:
            root[:] = root @ np.linalg.cholesky(trust * spread + floor * np.eye(dim))
            progress.scale, progress.tried = ideal, min(progress.tried, 20)
        sums[:] = progress.seen = progress.moves = 0


cdef class Walk(TargetKernel):
    """Random-walk Metropolis.

    Most steps are rejected, so a vectorised density weighs `batch` steps from one position at a
    time. They are tried in turn, and those left when the chain moves are thrown away.
    """

    cdef Stride stride
    cdef Py_ssize_t batch
    cdef double* waiting
    cdef double* points
    cdef double* densities
    cdef double* biases

    def __init__(self, state, /, *, target, root, tunes, Py_ssize_t batch=1):
        self.attach(target)
        self.stride = Stride(state, root=root, tunes=tunes)
        if self.stride.dim != self.dim or not 1 <= batch <= BATCH:
            raise ValueError("the step does not fit the target")
        self.batch = batch
        self.waiting = self.carried("walk_waiting", 1)
        self.points = self.carried("walk_points", batch * self.dim)
        self.densities = self.carried("walk_densities", batch)
        self.biases = self.carried("walk_biases", batch)

    cdef void propose(self, bitgen_t* rng) noexcept nogil:
        """Fill `points`, and `biases` with the log odds of each step against its reverse."""
        cdef Py_ssize_t b
        for b in range(self.batch):
            self.stride.propose(rng, self.position, self.points + b * self.dim)

    cdef int moved(self) except -1 nogil:
        self.waiting[0] = 0
        return 0

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        cdef Py_ssize_t b
        if self.waiting[0] == 0:
            self.propose(rng)
            self.target.log_densities(self.points, self.batch, self.densities)
            self.waiting[0] = self.batch
        self.waiting[0] -= 1
        b = <Py_ssize_t>self.waiting[0]
        cdef double log_ratio = self.densities[b] - self.density[0] - self.biases[b]
        cdef bint accepted = accepts(rng, log_ratio)
        if accepted:
            memcpy(self.position, self.points + b * self.dim, self.dim * sizeof(double))
            self.density[0] = self.densities[b]
            self.waiting[0] = 0
        if self.tuning:
            self.stride.observe(self.position, log_ratio)
        self.count(accepted)
        return 0

    cdef int adapt(self, Py_ssize_t sweep, Py_ssize_t burnin) except -1 nogil:
        return self.stride.adapt(sweep, burnin)


@cython.final
cdef class Reverting(Walk):
    """Crank-Nicolson steps (Cotter et al. 2013), which keep a Student t unchanged.

    Only the target's departure from that t limits their length, not its dimension. The tuned scale
    runs from a random walk, near 0, to independent draws at 1. With `bounds`, the t is of the logs
    or logits of the bounded coordinates.
    """

    cdef double df
    cdef const double* centre
    cdef const double* bounds
    cdef double* standard
    cdef double* trial

    def __init__(self, state, /, *, target, centre, root, double df, bounds, batch=1):
        Walk.__init__(self, state, target=target, root=root, tunes="scale", batch=batch)
        self.df, self.centre = df, self.bind(centre, self.dim)
        if bounds is None:
            bounds = np.tile([-np.inf, np.inf], self.dim)
        self.bounds = self.bind(bounds, 2 * self.dim)
        self.standard, self.trial = self.scratch(self.dim), self.scratch(self.dim)

    cdef void propose(self, bitgen_t* rng) noexcept nogil:
        cdef Py_ssize_t b, i, dim = self.dim
        cdef double* standard = self.standard
        cdef double* trial = self.trial
        cdef double* point
        cdef double scale, memory, spread, power = (self.df + dim) / 2
        self.stride.progress.scale = min(self.stride.progress.scale, 1.3)
        memcpy(standard, self.position, dim * sizeof(double))
        cdef double stretch = release(standard, self.bounds, dim)
        add_scaled(standard, -1.0, <double*>self.centre, dim)
        solve_lower(self.stride.root, standard, dim)
        cdef double square = self.df + dot(standard, standard, dim)
        for b in range(self.batch):
            # Shorter steps free the chain where the t is thin.
            scale = min(self.stride.progress.scale * (0.4 + 0.6 * uniform(rng)), 1.0)
            memory = sqrt(1 - scale * scale)
            spread, point = scale * sqrt(square / (2 * gamma(rng, power))), self.points + b * dim
            fill_normal(rng, dim, trial)
            for i in range(dim):
                trial[i] = memory * standard[i] + spread * trial[i]
            for i in range(dim):
                point[i] = self.centre[i] + dot(self.stride.root + i * dim, trial, i + 1)
            self.biases[b] = stretch - confine(point, self.bounds, dim) + power * log(
                square / (self.df + dot(trial, trial, dim)))


@cython.final
cdef class Slice(TargetKernel):
    """Neal's (2003) stepping out and shrinkage, on each coordinate in turn."""

    cdef double* widths
    cdef double* sweeps

    def __init__(self, state, /, *, target, widths):
        self.attach(target)
        state.setdefault("slice_widths", np.array(widths, float))
        self.widths = self.carried("slice_widths", self.dim)
        self.sweeps = self.carried("slice_sweeps", 1)

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        cdef Py_ssize_t j
        cdef double old
        self.sweeps[0] += self.tuning
        for j in range(self.dim):
            old = self.position[j]
            self.redraw(rng, j)
            if self.tuning:  # a good width is about three typical moves
                self.widths[j] += ((3 * fabs(self.position[j] - old) - self.widths[j])
                                   * pow(self.sweeps[0] + 1, -0.5))
        return 0

    cdef int redraw(self, bitgen_t* rng, Py_ssize_t j) except -1 nogil:
        cdef double old = self.position[j], width = self.widths[j], held = self.density[0]
        cdef double level = held - exponential(rng)
        cdef double left = old - width * uniform(rng)
        cdef double right = left + width
        cdef Py_ssize_t leftward = <Py_ssize_t>(MOST_WIDTHS * uniform(rng))
        cdef Py_ssize_t rightward = MOST_WIDTHS - 1 - leftward
        while leftward and self.height(j, left) > level:
            left, leftward = left - width, leftward - 1
        while rightward and self.height(j, right) > level:
            right, rightward = right + width, rightward - 1
        for _ in range(MOST_SHRINKS):
            if self.height(j, left + (right - left) * uniform(rng)) >= level:
                return 0
            if self.position[j] < old:
                left = self.position[j]
            else:
                right = self.position[j]
        self.position[j], self.density[0] = old, held
        return 0

    cdef double height(self, Py_ssize_t j, double value) except? -1 nogil:
        """Move coordinate j to `value`, and return the log density there."""
        self.position[j] = value
        self.target.log_densities(self.position, 1, self.density)
        return self.density[0]


@cython.final
cdef class Turns(TargetKernel):
    """Two kernels of one target, taking `lengths` sweeps each in turn on the same position."""

    cdef TargetKernel first, second
    cdef Py_ssize_t handover, period, depth
    cdef double* phase

    def __init__(self, state, /, *, first, second, lengths):
        self.first, self.second = first.build(state), second.build(state)
        self.target, self.position = self.first.target, self.first.position
        self.dim, self.width, self.density = self.first.dim, self.first.width, self.first.density
        depths = [(<Turns>kernel).depth for kernel in (self.first, self.second)
                  if isinstance(kernel, Turns)]
        if self.second.dim != self.dim or min(lengths) < 1 or len(depths) > 1:
            raise ValueError("the kernels cannot take turns")
        self.handover, self.period = lengths[0], sum(lengths)
        self.depth = 1 + sum(depths)  # one of the two may itself take turns, on a phase of its own
        self.phase = self.carried("turn" + "_outer" * (self.depth - 1), 1)

    cdef int moved(self) except -1 nogil:
        self.first.moved()
        return self.second.moved()

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        cdef Py_ssize_t phase = <Py_ssize_t>self.phase[0]
        self.first.tuning = self.second.tuning = self.tuning
        if phase == 0:
            self.first.moved()
        elif phase == self.handover:
            self.second.moved()
        self.phase[0] = phase + 1 if phase + 1 < self.period else 0
        return self.first.step(rng) if phase < self.handover else self.second.step(rng)

    cdef int adapt(self, Py_ssize_t sweep, Py_ssize_t burnin) except -1 nogil:
        self.first.adapt(sweep, burnin)
        return self.second.adapt(sweep, burnin)
