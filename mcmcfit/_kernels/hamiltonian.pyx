"""Preconditioned Hamiltonian Monte Carlo (Neal 2011) with a cheap force and an exact test."""

cimport cython
from libc.math cimport INFINITY, M_PI, acos, ceil, exp, isfinite, log, sin, sqrt, tan
from libc.string cimport memcpy, memset

from mcmcfit._kernels.linalg cimport add_scaled, dot
from mcmcfit._kernels.metric cimport Metric
from mcmcfit._kernels.target cimport TargetKernel
from mcmcfit._kernels.variates cimport accepts, bitgen_t, fill_normal, uniform

import numpy as np

cdef enum:
    MOST_STEPS = 512
    MOST_BOUNCES = 1000
    DIVERGENT = 1000  # an energy error that only an unstable trajectory makes


cdef struct Tuning:
    double step
    double duration
    double reach  # the share of the duration that edges leave room for
    double chance  # of accepting the last trajectory; -1 if it ended beyond an edge
    double age  # sweeps since the metric last changed
    double draws  # observed in this window
    double strays  # of those, the trajectories that ended beyond an edge


@cython.final
cdef class Hamiltonian(TargetKernel):
    """Each sweep is one trajectory, then the target's own `shuffle`.

    Leapfrog is reversible and keeps volume under any force that depends on position alone, so only
    the Metropolis test needs the exact density. Burn-in tunes the step towards `acceptance`, refits
    the metric, and lengthens the `duration` while some coordinate moves slowly; with
    `tune_duration` off it stays as given. Trajectories bounce off `walls`: rows (a, c) that keep
    a @ position + c >= 0. If the support might reach past them, a share `doubt` of trajectories
    ignores them. Any other edge of the support rejects those that end beyond it; no step is small
    enough to save these, so burn-in shortens trajectories until half stay inside.
    """

    cdef Metric metric
    cdef Tuning* tune
    cdef double acceptance, least_duration, doubt
    cdef bint tune_duration, bouncing
    cdef Py_ssize_t wall_count
    cdef const double* walls
    cdef const int* spans
    cdef double* force
    cdef double* window
    cdef double* trial
    cdef double* trial_force
    cdef double* momentum
    cdef double* work
    cdef double* normal

    def __init__(self, state, /, *, target, metric, double step=0.5, double duration=M_PI / 2,
                 double acceptance=0.8, bint tune_duration=True, walls=None, double doubt=0):
        fresh = "tuning" not in state
        self.attach(target)
        self.metric = metric.build(state)
        if self.metric.dim != self.dim:
            raise ValueError("the metric does not fit the target")
        self.acceptance, self.least_duration = acceptance, duration
        self.tune_duration, self.doubt = tune_duration, doubt
        walls = np.zeros(0) if walls is None else walls
        self.wall_count = len(walls)
        self.walls = self.bind(walls, self.wall_count * (self.dim + 1))
        # Most walls involve a few neighbouring coordinates: the first, and how many.
        used = np.reshape(walls, (-1, self.dim + 1))[:, :self.dim] != 0
        first, after = used.argmax(1), np.flip(used, 1).argmax(1)
        self.spans = self.bind_ints(np.column_stack([first, self.dim - after - first]),
                                    2 * self.wall_count)
        self.tune = <Tuning*>self.carried("tuning", 7)
        self.force = self.carried("force", self.dim)
        self.window = self.carried("window", 5 * self.dim)
        self.trial, self.trial_force = self.scratch(self.dim), self.scratch(self.dim)
        self.momentum, self.work = self.scratch(self.dim), self.scratch(self.dim)
        self.normal = self.scratch(self.dim)
        if fresh:
            self.tune.step, self.tune.duration, self.tune.reach = step, duration, 1
            self.moved()

    cdef int moved(self) except -1 nogil:
        return self.target.force(self.position, self.force)

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        cdef Py_ssize_t dim = self.dim
        cdef double density = -INFINITY
        self.bouncing = self.doubt == 0 or uniform(rng) > self.doubt
        # A random duration keeps any direction from coming back to where it began.
        cdef double duration = self.tune.duration * self.tune.reach * (0.7 + 0.6 * uniform(rng))
        cdef double steps = ceil(duration / self.tune.step)
        fill_normal(rng, dim, self.momentum)
        cdef double gain = 0.5 * dot(self.momentum, self.momentum, dim) - self.density[0]
        cdef bint arrived = self.travel(duration / steps,
                                        <Py_ssize_t>min(steps, <double>MOST_STEPS))
        if arrived:
            self.target.log_densities(self.trial, 1, &density)
        cdef double kinetic = 0.5 * dot(self.momentum, self.momentum, dim)
        gain += density - kinetic
        cdef bint accepted = accepts(rng, gain)
        if accepted:
            memcpy(self.position, self.trial, dim * sizeof(double))
            memcpy(self.force, self.trial_force, dim * sizeof(double))
            self.density[0] = density
        self.count(accepted)
        if self.tuning:
            self.tune.chance = exp(min(gain, 0.0)) if isfinite(gain) else 0
            if arrived and density == -INFINITY and kinetic < dim + 20:  # so it was stable
                self.tune.chance = -1
        elif not gain > -<double>DIVERGENT and density != -INFINITY:
            self.tally.diverged += 1
        if self.target.shuffle(self.position, rng, self.tuning):
            self.target.log_densities(self.position, 1, self.density)
            self.moved()
        return 0

    cdef int travel(self, double step, Py_ssize_t steps) except -1 nogil:
        """Leapfrog from the position to `trial`; 0 if it is caught between walls or beyond one."""
        # With these lengths for step / 2 and step, a standard normal's orbits are followed exactly.
        cdef double kick = tan(step / 2), drift = sin(step)
        cdef Py_ssize_t taken, w
        for w in range(self.wall_count if self.bouncing and self.doubt else 0):
            if self.clearance(w, self.position) < 0:
                return 0
        memcpy(self.trial, self.position, self.dim * sizeof(double))
        self.push(self.force, kick)
        for taken in range(1, steps + 1):
            if not self.coast(drift):
                return 0
            self.target.force(self.trial, self.trial_force)
            self.push(self.trial_force, kick if taken == steps else 2 * kick)
        return 1

    cdef void push(self, const double* force, double time) noexcept nogil:
        self.metric.standardise(force, self.work)
        add_scaled(self.momentum, time, self.work, self.dim)

    cdef inline double across(self, Py_ssize_t w, const double* vector) noexcept nogil:
        cdef Py_ssize_t start = self.spans[2 * w], span = self.spans[2 * w + 1]
        return dot(self.walls + w * (self.dim + 1) + start, vector + start, span)

    cdef inline double clearance(self, Py_ssize_t w, const double* point) noexcept nogil:
        return self.across(w, point) + self.walls[w * (self.dim + 1) + self.dim]

    cdef bint coast(self, double time) noexcept nogil:
        """Move `trial` in a straight line for `time`, reflecting at each wall that it meets."""
        cdef Py_ssize_t _, w, hit, dim = self.dim
        cdef double closing, arrival, first
        for _ in range(MOST_BOUNCES):
            self.metric.stretch(self.momentum, self.work)
            first, hit = time, -1
            for w in range(self.wall_count if self.bouncing else 0):
                closing = -self.across(w, self.work)
                if closing > 0:
                    arrival = max(self.clearance(w, self.trial), 0.0) / closing
                    if arrival < first:
                        first, hit = arrival, w
            add_scaled(self.trial, first, self.work, dim)
            if hit < 0:
                return True
            time -= first
            self.metric.standardise(self.walls + hit * (dim + 1), self.normal)
            add_scaled(self.momentum, -2 * dot(self.normal, self.momentum, dim)
                       / dot(self.normal, self.normal, dim), self.normal, dim)
        return False

    cdef int adapt(self, Py_ssize_t sweep, Py_ssize_t burnin) except -1 nogil:
        """Windows end at 10, 20, 40 and 80% of burn-in; the first 5% only leaves the start."""
        cdef Tuning* tune = self.tune
        cdef Py_ssize_t twentieth = burnin // 20
        cdef bint strayed = tune.chance < 0
        tune.age += 1
        cdef double rate = 2 / (tune.age + 2) ** 0.75
        tune.reach = min(max(tune.reach * exp(rate * (0.5 - strayed)), 1e-10), 1.0)
        if not strayed:
            tune.step *= exp(rate * (tune.chance - self.acceptance))
            tune.step = min(max(tune.step, 1e-10), 2.0)
        if twentieth < 2 or not twentieth < sweep <= 16 * twentieth:
            return 0
        self.observe()
        tune.strays += strayed
        if sweep in (2 * twentieth, 4 * twentieth, 8 * twentieth, 16 * twentieth):
            if self.tune_duration and tune.draws >= 30 and tune.strays < tune.draws / 3:
                self.retime()
            with gil:
                sums = self.state["window"].reshape(5, self.dim)[2]
                self.metric._refit(sums / tune.draws, tune.draws)
            self.metric.forget()
            tune.draws = tune.strays = 0
            tune.age = min(tune.age, sweep / 20.)
        return 0

    cdef void observe(self) noexcept nogil:
        """Sum each coordinate's offset from the window's first draw, its square and its jump's."""
        cdef Py_ssize_t j, dim = self.dim
        cdef double* first = self.window
        cdef double* last = self.window + dim
        cdef double* sums = self.window + 2 * dim
        if self.tune.draws == 0:
            memcpy(first, self.position, dim * sizeof(double))
            memset(last, 0, 4 * dim * sizeof(double))
        for j in range(dim):
            self.work[j] = self.position[j] - first[j]
            sums[j] += self.work[j]
            sums[dim + j] += self.work[j] * self.work[j]
            sums[2 * dim + j] += (self.work[j] - last[j]) * (self.work[j] - last[j])
            last[j] = self.work[j]
        self.metric.observe(self.work, self.force)
        self.tune.draws += 1

    cdef void retime(self) noexcept nogil:
        """Scale the duration so that the slowest coordinate makes nearly a quarter turn."""
        cdef Py_ssize_t j, dim = self.dim
        cdef double* sums = self.window + 2 * dim
        cdef double scatter, least = 1, draws = self.tune.draws
        for j in range(dim):
            scatter = sums[dim + j] - sums[j] * sums[j] / draws
            if scatter > 0:
                least = min(least, sums[2 * dim + j] / (2 * scatter))
        # The least of many noisy figures is too low, and rejections are not the duration's fault.
        least *= (1 + sqrt(2 * log(dim) / draws)) / self.acceptance
        least /= 1 - self.tune.strays / draws
        cdef double angle = acos(max(1 - least, -0.3))
        self.tune.duration *= min(0.45 * M_PI / max(angle, 1e-3), 2.5)
        self.tune.duration = min(max(self.tune.duration, self.least_duration),
                                 max(<double>MOST_STEPS * self.tune.step, self.least_duration))
