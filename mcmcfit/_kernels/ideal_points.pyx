"""The sampler of the item response models.

The likelihood cannot see an affine map of the ideal points that the items undo, so those are the
posterior's long directions. After each trajectory, the sweep samples along each one-parameter group
of such maps (Liu and Sabatti 2000), for the price of the prior alone.
"""

cimport cython
from libc.math cimport INFINITY, cos, exp, fabs, sin
from libc.string cimport memcpy

from mcmcfit._kernels.cells cimport Cells
from mcmcfit._kernels.item_response cimport ItemResponse
from mcmcfit._kernels.kernel cimport Kernel
from mcmcfit._kernels.orientation cimport Orientation
from mcmcfit._kernels.target cimport TargetKernel
from mcmcfit._kernels.variates cimport accepts, bitgen_t, exponential, uniform
from mcmcfit._kernels.widenings cimport Widenings

import numpy as np

# Terms are numbered as an item's are, so term 0 of every subject is the constant 1.
cdef enum:
    SHEAR  # add a multiple of term j to term k; for j = 0, a shift
    SCALE  # multiply term k
    ROTATE  # turn terms j and k
    FLIP  # reflect term k about the pivot, except where it is constrained
    MIRROR  # reflect all of it about the middle of its signed values, or if none about its mean
    TRADE  # reflect all of it about zero, while subjects of opposite signs trade places

cdef enum:
    MOST_SHRINKS = 40
    SLICE_WIDTHS = 20  # mean moves in an interval: one that cuts the slice short costs more draws


cdef struct Move:
    int kind, j, k
    int first_period, stop_period  # the subjects that it moves
    int first_item, stop_item
    int surplus  # free ideal points less free slopes, for the Jacobian of a scale
    int uneven  # whether constraints hold something back, which changes some cells' likelihood


cdef struct Map:  # terms (j, k) of a subject become (a j + b k, c j + d k)
    double a, b, c, d


@cython.final
cdef class IdealPoints(Kernel):
    """A trajectory of the `sampler`, the `moves` and `widenings`, then the population's parameters.

    `fixed_cells` are those of subjects and items with a fixed value, and `held_cells` those with
    any constraint. Values at `places` keep their `signs`. A draw is oriented by its ideal points,
    or if `orient_items` by its slopes. Its `columns` are taken from the ideal points, the items'
    (alpha, beta) and the population's parameters, in that order.
    """

    cdef TargetKernel sampler
    cdef ItemResponse model
    cdef Cells fixed_cells, held_cells
    cdef Widenings widenings
    cdef Orientation orientation
    cdef bint orient_items
    cdef Py_ssize_t factors, move_count, signed_count
    cdef double pivot, flip_chance, likelihood
    cdef const Move* moves
    cdef const int* periods
    cdef const int* places
    cdef const double* signs
    cdef const int* partners
    cdef const int* columns
    cdef double* widths
    cdef double* trial

    def __init__(self, state, /, *, sampler, moves, periods, fixed_cells, held_cells, places, signs,
                 double pivot, double flip_chance, widenings, orientation, bint orient_items,
                 columns):
        self.sampler = sampler.build(state)
        self.model = self.sampler.target
        self.fixed_cells = None if fixed_cells is None else fixed_cells.build(state)
        self.held_cells = None if held_cells is None else held_cells.build(state)
        self.widenings = None if widenings is None else widenings.build(state)
        self.orientation, self.orient_items = orientation.build(state), orient_items
        self.factors, self.pivot, self.flip_chance = self.model.cells.factors, pivot, flip_chance
        self.move_count, self.signed_count, self.width = len(moves), len(places), len(columns)
        self.moves = <Move*>self.bind_ints(moves, self.move_count * sizeof(Move) // sizeof(int))
        self.periods = self.bind_ints(periods, self.model.cells.subjects)
        self.places = self.bind_ints(places, self.signed_count)
        self.signs = self.bind(signs, self.signed_count)
        self.partners = self.bind_ints(np.asarray(places)[opposites(signs)], self.signed_count)
        self.columns = self.bind_ints(columns, self.width)
        state.setdefault("widths", np.full(self.move_count, 0.5))
        self.widths = self.carried("widths", self.move_count)
        self.trial = self.scratch(self.model.dim + self.model.subjects.width)

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        cdef double* values = self.model.values
        cdef double* position = self.sampler.position
        cdef Py_ssize_t i, dim = self.model.dim
        self.sampler.tuning = self.tuning
        self.sampler.step(rng)
        self.model.unpack(position)
        self.likelihood = self.sampler.density[0] - self.model.log_prior(values)
        memcpy(self.trial, values, dim * sizeof(double))
        for i in range(self.move_count):
            if self.moves[i].kind < FLIP:
                self.slide(self.moves + i, self.widths + i, rng)
            elif uniform(rng) < self.flip_chance:
                self.reflect(self.moves + i, rng)
        if self.widenings is not None:
            self.likelihood += self.widenings.move(self.model, rng, self.tuning)
        self.model.subjects.draw(values, rng)
        self.sampler.density[0] = self.likelihood + self.model.log_prior(values)
        self.model.pack(position)
        return self.sampler.moved()

    cdef int adapt(self, Py_ssize_t sweep, Py_ssize_t burnin) except -1 nogil:
        return self.sampler.adapt(sweep, burnin)

    cdef void slide(self, const Move* move, double* width, bitgen_t* rng) noexcept nogil:
        """Slice sampling (Neal 2003) of the move's size, by shrinking one interval."""
        cdef Map map = Map(1, 0, 0, 1)
        cdef double before = self.uneven_likelihood(move, self.trial), after, density, size = 0
        cdef double level = before + self.trial_prior(move, map) - exponential(rng)
        cdef double low = -width[0] * uniform(rng), high = low + width[0]
        cdef Py_ssize_t _
        for _ in range(MOST_SHRINKS):
            size = low + (high - low) * uniform(rng)
            if move.kind == SHEAR:
                map = Map(1, 0, size, 1)
            elif move.kind == SCALE:
                map = Map(1, 0, 0, exp(size))
            else:
                map = Map(cos(size), -sin(size), sin(size), cos(size))
            self.propose(move, map)
            after = self.uneven_likelihood(move, self.trial)
            density = after + self.trial_prior(move, map) + move.surplus * size
            if density > level:
                self.accept(move, map, after - before)
                break
            low, high = (size, high) if size < 0 else (low, size)
        else:
            self.copy(move, self.trial, self.model.values)
        if self.tuning:
            width[0] = min(0.9 * width[0] + 0.1 * SLICE_WIDTHS * fabs(size), 10.0)

    cdef void reflect(self, const Move* move, bitgen_t* rng) noexcept nogil:
        cdef Map map = Map(1, 0, 2 * (self.middle() if move.kind == MIRROR else self.pivot), -1)
        cdef double change = -self.uneven_likelihood(move, self.trial)
        cdef double gain = -self.trial_prior(move, Map(1, 0, 0, 1))
        cdef double* mirrors = self.model.mirrors
        cdef Py_ssize_t i
        self.propose(move, map)
        change += self.uneven_likelihood(move, self.trial)
        if not accepts(rng, gain + change + self.trial_prior(move, map)):
            self.copy(move, self.trial, self.model.values)
            return
        self.accept(move, map, change)
        for i in range(self.model.cells.subjects):
            mirrors[i * self.factors + move.k - 1] *= -1
        for i in range(self.model.cells.items):
            mirrors[self.model.split + i * (self.factors + 1) + move.k] *= -1
        for i in range(self.signed_count):  # so that the sampler's walls still stand
            mirrors[self.places[i]] = 1
        for i in range(self.model.fixed_count):
            mirrors[self.model.fixed[i]] = 1

    cdef double middle(self) noexcept nogil:
        """A pivot for one dimension that is the same again after reflecting about it."""
        cdef double low = INFINITY, high = -INFINITY, total = 0
        cdef Py_ssize_t i
        for i in range(self.signed_count):
            low = min(low, self.trial[self.places[i]])
            high = max(high, self.trial[self.places[i]])
        if self.signed_count:
            return (low + high) / 2
        for i in range(self.model.split):
            total += self.trial[i]
        return total / self.model.split

    cdef void propose(self, const Move* move, Map map) noexcept nogil:
        """Map the subjects into `trial`, and the items by the inverse transpose."""
        cdef const double* old = self.model.values
        cdef double* new = self.trial
        cdef const int* periods = self.periods
        cdef Py_ssize_t i, at, j = move.j - 1, k = move.k - 1, size = self.factors
        cdef int first = move.first_period, stop = move.stop_period
        cdef double inverse = 1 / (map.a * map.d - map.b * map.c)
        if size == 1:
            for i in range(self.model.split):
                new[i] = map.c + map.d * old[i] if (first <= periods[i]) & (periods[i] < stop) \
                    else old[i]
        elif move.j == 0:
            for i in range(self.model.cells.subjects):
                new[i * size + k] = map.c + map.d * old[i * size + k]
        else:
            map_rows(new, old, self.model.cells.subjects, size, j, k, map)
        at = self.model.split + move.first_item * (size + 1)
        map = Map(map.d * inverse, -map.c * inverse, -map.b * inverse, map.a * inverse)
        if size == 1:  # constants let this commonest case vectorise
            map_rows(new + at, old + at, move.stop_item - move.first_item, 2, 0, 1, map)
        else:
            map_rows(new + at, old + at, move.stop_item - move.first_item, size + 1, j + 1, k + 1,
                     map)
        for i in range(self.model.fixed_count):
            self.hold(move, self.model.fixed[i])
        if move.kind == FLIP:
            for i in range(self.signed_count):
                self.hold(move, self.places[i])
        elif move.kind == TRADE:
            for i in range(self.signed_count):
                new[self.places[i]] = self.signs[i] * fabs(old[self.partners[i]])

    cdef void hold(self, const Move* move, Py_ssize_t place) noexcept nogil:
        """Put back one value, and the other of its pair if they have been rotated together."""
        cdef Py_ssize_t split = self.model.split
        cdef Py_ssize_t term = (place % self.factors + 1 if place < split
                                else (place - split) % (self.factors + 1))
        self.trial[place] = self.model.values[place]
        if move.kind == ROTATE and (term == move.j or term == move.k):
            place += move.j + move.k - 2 * term
            self.trial[place] = self.model.values[place]

    cdef double trial_prior(self, const Move* move, Map map) noexcept nogil:
        """The part of the log prior that the move can change."""
        cdef Py_ssize_t i, size = self.factors + 1
        for i in range(self.signed_count):
            if self.signs[i] * self.trial[self.places[i]] < 0:
                return -INFINITY
        return (self.model.subjects.log_density_following(self.trial, map.d, map.c)
                + self.model.items.log_density(self.trial + self.model.split,
                                               move.first_item * size, move.stop_item * size)
                + self.model.log_gauge(self.trial))

    cdef double uneven_likelihood(self, const Move* move, const double* values) noexcept nogil:
        if not move.uneven:
            return 0
        if move.kind >= FLIP:
            return self.held_cells.log_likelihood(values, values + self.model.split)
        return self.fixed_cells.log_likelihood(values, values + self.model.split)

    cdef void accept(self, const Move* move, Map map, double change) noexcept nogil:
        self.copy(move, self.model.values, self.trial)
        self.model.subjects.follow(map.d, map.c)
        self.likelihood += change

    cdef void copy(self, const Move* move, double* to, const double* source) noexcept nogil:
        cdef Py_ssize_t size = self.factors + 1, at = self.model.split + move.first_item * size
        memcpy(to, source, self.model.split * sizeof(double))
        memcpy(to + at, source + at, (move.stop_item - move.first_item) * size * sizeof(double))

    cdef void record(self, double* row) noexcept nogil:
        cdef Py_ssize_t i, size = self.factors
        cdef double* whole = self.trial
        cdef double* items = whole + self.model.split
        self.model.unpack(self.sampler.position)
        memcpy(whole, self.model.values, self.model.dim * sizeof(double))
        if self.orient_items:
            self.orientation.aim(items + 1, size + 1, 1)
        else:
            self.orientation.aim(whole, size, 1)
        self.orientation.apply(whole, self.model.cells.subjects, size, 1)
        self.orientation.apply(items + 1, self.model.cells.items, size + 1, 1)
        for i in range(self.model.cells.items):
            items[i * (size + 1)] = 0.0 - items[i * (size + 1)]
        self.model.subjects.record(whole + self.model.dim, self.orientation.turn[0])
        for i in range(self.width):
            row[i] = whole[self.columns[i]]


cdef object opposites(signs):
    """Pair each plus with a minus, in order. One that is left over is its own partner."""
    partners = np.arange(len(signs))
    for plus, minus in zip(np.flatnonzero(signs > 0), np.flatnonzero(signs < 0)):
        partners[plus], partners[minus] = minus, plus
    return partners


cdef inline void map_rows(double* new, const double* old, Py_ssize_t rows, Py_ssize_t size,
                          Py_ssize_t j, Py_ssize_t k, Map map) noexcept nogil:
    cdef double first, second
    cdef Py_ssize_t i
    for i in range(rows):
        first, second = old[i * size + j], old[i * size + k]
        new[i * size + j] = map.a * first + map.b * second
        new[i * size + k] = map.c * first + map.d * second
