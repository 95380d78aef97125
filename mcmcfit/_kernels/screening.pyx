"""Independence proposals, screened by a cheap guess at the target before it is asked."""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from mcmcfit._kernels.bounds cimport release
from mcmcfit._kernels.linalg cimport combine
from mcmcfit._kernels.student cimport StudentMixture
from mcmcfit._kernels.target cimport BATCH, TargetKernel
from mcmcfit._kernels.variates cimport accepts, bitgen_t

cdef enum:
    MOST_TRIES = 4  # in one sweep, for a proposal inside the support


cdef struct Progress:
    double waiting  # proposals not yet tried
    double weighed  # of those, how many have their target density
    double proposal_density  # at the current position


@cython.final
cdef class Screened(TargetKernel):
    """Tierney's (1994) rejection sampling chain. The guess only has to be good to be quick.

    A draw from `proposal` passes with a log chance between `floor` and 0: `power` times its log
    density, plus a cubic. That is in (1, z), for z the draw in the standard units of the first
    component; `cubic` has the weight of each product of three, i >= j >= k, in that order.
    """

    cdef StudentMixture proposal
    cdef Py_ssize_t batch
    cdef double power, floor
    cdef const double* cubic
    cdef Progress* progress
    cdef double* points
    cdef double* proposal_densities
    cdef double* target_densities
    cdef double* drawn
    cdef double* free
    cdef double* offsets
    cdef double* standard

    def __init__(self, state, /, *, target, proposal, cubic, double power, double floor,
                 Py_ssize_t batch):
        self.attach(target)
        self.proposal = proposal.build(state)
        if self.proposal.dim != self.dim or batch < 1 or not -10 < floor <= 0:
            raise ValueError("the screen does not fit the target")
        self.batch, self.power, self.floor = batch, power, floor
        self.cubic = self.bind(cubic, (self.dim + 1) * (self.dim + 2) * (self.dim + 3) // 6)
        self.progress = <Progress*>self.carried("screen_progress", 3)
        self.points = self.carried("screen_points", BATCH * self.dim)
        self.proposal_densities = self.carried("screen_proposal_densities", BATCH)
        self.target_densities = self.carried("screen_target_densities", BATCH)
        self.drawn, self.free = self.scratch(BATCH * self.dim), self.scratch(self.dim)
        self.offsets = self.scratch(BATCH * self.dim)
        self.standard = self.scratch(BATCH * (self.dim + 1))
        if self.progress.proposal_density == 0:
            self.moved()

    cdef void standardise(self, const double* points, Py_ssize_t count) noexcept nogil:
        """Fill `standard` with a lane for each of (1, z)."""
        cdef Py_ssize_t b, j, dim = self.dim
        cdef double[BATCH] zeros
        for b in range(count):
            memcpy(self.free, points + b * dim, dim * sizeof(double))
            if self.proposal.bounds:
                release(self.free, self.proposal.bounds, dim)
            for j in range(dim):
                self.offsets[j * BATCH + b] = self.free[j] - self.proposal.centres[j]
            zeros[b], self.standard[b] = 0, 1
        for j in range(dim):
            combine(self.standard + (j + 1) * BATCH, &zeros[0], self.offsets, BATCH,
                    self.proposal.inverse_roots + j * dim, j + 1, count)

    cdef inline void log_chances(self, const double* points, const double* densities,
                                 Py_ssize_t count, double* out) noexcept nogil:
        cdef Py_ssize_t b, i, j, k
        cdef double[BATCH] inner, total
        cdef const double* weights = self.cubic
        cdef const double* z = self.standard
        self.standardise(points, count)
        for b in range(count):
            total[b] = self.power * densities[b]
        for i in range(self.dim + 1):
            for j in range(i + 1):
                for b in range(count):
                    inner[b] = weights[0]
                for k in range(1, j + 1):
                    for b in range(count):
                        inner[b] += weights[k] * z[k * BATCH + b]
                for b in range(count):
                    total[b] += inner[b] * z[i * BATCH + b] * z[j * BATCH + b]
                weights += j + 1
        for b in range(count):
            out[b] = min(total[b], 0.0) if total[b] > self.floor else self.floor

    cdef int moved(self) except -1 nogil:
        cdef double density, chance
        self.proposal.log_densities(self.position, 1, &density)
        self.log_chances(self.position, &density, 1, &chance)
        self.progress.proposal_density = density + chance
        return 0

    cdef void refill(self, bitgen_t* rng) noexcept nogil:
        cdef double[BATCH] densities, chances
        cdef Py_ssize_t b, kept = 0, dim = self.dim
        while kept < BATCH:  # every draw passes with a chance of at least exp(floor)
            self.proposal.draw(rng, self.drawn, densities)
            self.log_chances(self.drawn, densities, BATCH, chances)
            for b in range(BATCH):
                if kept < BATCH and accepts(rng, chances[b]):
                    memcpy(self.points + kept * dim, self.drawn + b * dim, dim * sizeof(double))
                    self.proposal_densities[kept] = densities[b] + chances[b]
                    kept += 1
        self.progress.waiting = BATCH

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        cdef Progress* progress = self.progress
        cdef Py_ssize_t b = 0
        # Trying again cuts the proposal down to the support, which only changes its constant.
        for _ in range(MOST_TRIES):
            if progress.waiting == 0:
                self.refill(rng)
            b = BATCH - <Py_ssize_t>progress.waiting
            if progress.weighed == 0:
                progress.weighed = min(self.batch, BATCH - b)
                self.target.log_densities(self.points + b * self.dim, <Py_ssize_t>progress.weighed,
                                          self.target_densities + b)
            progress.waiting -= 1
            progress.weighed -= 1
            if self.target_densities[b] > -INFINITY:
                break
        cdef bint accepted = accepts(rng, (self.target_densities[b] - self.density[0])
                                     - (self.proposal_densities[b] - progress.proposal_density))
        if accepted:
            memcpy(self.position, self.points + b * self.dim, self.dim * sizeof(double))
            self.density[0] = self.target_densities[b]
            progress.proposal_density = self.proposal_densities[b]
        self.count(accepted)
        return 0
