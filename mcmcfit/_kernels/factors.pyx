"""The posterior of a factor model of continuous variables, ordinal ones, or both (Quinn 2004)."""

cimport cython
from libc.math cimport INFINITY, isfinite

from mcmcfit._kernels.linalg cimport add_scaled, combine, dot
from mcmcfit._kernels.variates cimport bitgen_t, fill_normal


@cython.final
cdef class Factors(Target):
    """A point is that of the `loadings`, then the noise of any `sampled` scores.

    Without those, the scores are integrated out of the `indicators`, and drawn just for a `scorer`.
    A `stretch` (A, B) first adds B' A (parameters - centre) to the parameters. A draw is
    shift + scale * values[shown] once they are oriented, then the scores if they are stored.
    """

    def __init__(self, state, /, *, loadings, orientation, shown, shift, scale, bint store_scores,
                 indicators=None, scorer=None, sampled=None, stretch=None, centre=None):
        self.loadings, self.orientation, self.indicators, self.scorer, self.sampled = [
            part and part.build(state)
            for part in (loadings, orientation, indicators, scorer, sampled)]
        self.factors, self.parameters = self.loadings.terms - 1, self.loadings.count
        self.dim, self.columns, self.store_scores = self.parameters, len(shown), store_scores
        if sampled:
            self.rows = self.sampled.rows
            self.dim += self.rows * self.factors
            self.score_sums = self.carried("score_sums", 2 * self.rows * self.factors + 1)
        elif scorer:
            self.rows = self.scorer.rows
            self.noise = self.carried("score_noise", self.rows * self.factors)
        self.width = self.columns + store_scores * self.rows * self.factors
        if stretch is not None:
            self.rank = stretch.shape[1]
            self.stretch = self.bind(stretch, 2 * self.rank * self.parameters)
            self.origin = self.bind(stretch[0] @ centre, self.rank)
            self.stretched, self.amounts = self.scratch(self.parameters), self.scratch(self.rank)
        self.shown = self.bind_ints(shown, self.columns)
        self.shift, self.scale = self.bind(shift, self.columns), self.bind(scale, self.columns)
        self.values = self.scratch(self.loadings.size)
        self.scores = self.scratch(self.rows * self.factors)

    cdef void unpack(self, const double* point) noexcept nogil:
        cdef Py_ssize_t size = self.parameters
        if self.rank:
            project(self.amounts, self.stretch, point, self.rank, size)
            add_scaled(self.amounts, -1.0, self.origin, self.rank)
            combine(self.stretched, point, self.stretch + self.rank * size, size, self.amounts,
                    self.rank, size)
            point = self.stretched
        self.loadings.unpack(point)

    cdef int log_densities(self, const double* points, Py_ssize_t count,
                           double* out) except -1 nogil:
        cdef Py_ssize_t i
        cdef double total
        for i in range(count):
            self.unpack(points)
            total = self.loadings.log_prior()
            if self.sampled is None:
                total += self.indicators.log_density(self.loadings.scaled, self.loadings.variances)
            else:
                total += self.sampled.log_density(self.loadings, points + self.parameters)
            out[i] = total if isfinite(total) else -INFINITY
            points += self.dim
        return 0

    cdef int gradient(self, const double* point, double* out) except -1 nogil:
        """In float32 if the scores are sampled."""
        cdef Py_ssize_t size = self.parameters
        self.unpack(point)
        self.loadings.begin_slopes()
        if self.sampled is None:
            self.indicators.gradient(self.loadings.scaled, self.loadings.variances,
                                     self.loadings.by_scaled, self.loadings.by_log_variances)
        else:
            self.sampled.force(self.loadings, point + size, out + size)
        self.loadings.finish_slopes(out)
        if self.rank:
            project(self.amounts, self.stretch + self.rank * size, out, self.rank, size)
            combine(out, out, self.stretch, size, self.amounts, self.rank, size)
        return 0

    cdef int shuffle(self, double* point, bitgen_t* rng, bint tuning) except -1 nogil:
        if self.scorer is not None and not tuning:
            fill_normal(rng, self.rows * self.factors, self.noise)
        return 0

    cdef void record(self, const double* point, double* row) noexcept nogil:
        cdef Py_ssize_t i, terms = self.factors + 1
        self.unpack(point)
        self.loadings.write(self.values)
        self.orientation.aim(self.values + 1, terms, 1)
        self.orientation.apply(self.values + 1, self.loadings.variables, terms, 1)
        for i in range(self.columns):
            row[i] = self.shift[i] + self.scale[i] * self.values[self.shown[i]]
        if self.rows:
            self.record_scores(point + self.parameters, row + self.columns)

    cdef void record_scores(self, const double* noise, double* out) noexcept nogil:
        cdef Py_ssize_t i, k, rows = self.rows, count = self.rows * self.factors
        cdef double* scores = self.scores
        cdef double* sums = self.score_sums
        if self.sampled is None:
            self.scorer.scores(self.loadings.scaled, self.loadings.variances, self.noise, scores)
        else:
            self.sampled.guide.aim(self.loadings)
            self.sampled.guide.place(noise, scores)
        self.orientation.apply(scores, rows, 1, rows)
        if self.sampled is not None:
            for i in range(count):
                sums[i] += scores[i]
                sums[count + i] += scores[i] * scores[i]
            sums[2 * count] += 1
        if self.store_scores:
            for k in range(self.factors):
                for i in range(rows):
                    out[i * self.factors + k] = scores[k * rows + i]


cdef inline void project(double* out, const double* matrix, const double* x, Py_ssize_t rows,
                         Py_ssize_t columns) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(rows):
        out[i] = dot(matrix + i * columns, x, columns)
