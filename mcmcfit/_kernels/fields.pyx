"""The posterior of both ecological models: two normal fields of log odds on a graph of tables."""

from libc.math cimport INFINITY, NAN, isfinite, log, sqrt
from libc.string cimport memcmp, memcpy

from mcmcfit._kernels.elimination cimport eliminate, fold_up, unfold, unfold_slopes
from mcmcfit._kernels.linalg cimport add_scaled, dot
from mcmcfit._kernels.pairs cimport (Nodes, RUN, Slopes, Symmetric, lanes_in, roughness, runs_in,
                                     total)
from mcmcfit._kernels.ridges cimport to_field, to_field_slopes, to_logits
from mcmcfit._kernels.vecmath cimport vexp, vlog

import numpy as np


cdef class Fields(Target):
    """The nodes are the tables, then perhaps a star's hub; `graph` is their symmetric CSR arrays.

    Each connected `component`, whose nodes are consecutive, has a level: the sum of their log odds,
    each times its `stake`. A point is the two log sds, then the fields as `elimination`
    standardises them given those sds, under a likelihood made linear at the carried "reference".
    Large tables' `ridges` are straightened. So is the ridge of the sds, where the tables tell only
    a weighted sum of their squares: both are then scaled, so that the second is that sum's root.
    """

    def __init__(self, state, /, *, tables, graph, component, stake, places, priors):
        self.tables = tables.build(state)
        first, neighbour, weight = graph
        cdef Py_ssize_t n = len(first) - 1, runs = runs_in(n)
        owner = np.repeat(np.arange(n), np.diff(first))
        self.count, self.components = self.tables.count, component.max() + 1
        self.graph = Graph(
            n, self.count if n > self.count else 0, self.bind_ints(first, n + 1),
            self.bind_ints(first[:n] + np.bincount(owner[neighbour < owner], minlength=n), n),
            self.bind_ints(neighbour, len(owner)), self.bind(weight, len(owner)),
            self.bind(np.ones(n), n), <Nodes*>self.scratch(runs * sizeof(Nodes) // sizeof(double)),
            <Slopes*>self.scratch(runs * sizeof(Slopes) // sizeof(double)))
        self.ridges = <Ridges*>self.scratch(runs * sizeof(Ridges) // sizeof(double))
        self.degree = self.bind(np.bincount(owner, weight, n), n)
        self.dim, self.width = 2 + 2 * n, 2 * self.count + 4
        self.component, self.stake = self.bind_ints(component, n), self.bind(stake, n)
        self.starts = self.bind_ints(np.searchsorted(component, np.arange(self.components + 1)),
                                     self.components + 1)
        self.places = self.bind_ints(places, self.count)
        self.priors = <FieldPrior*>self.bind(priors, 8)
        self.logits, self.work = self.scratch(2 * n), self.scratch(2 * n + 2)
        self.levels, self.heights = self.scratch(2 * self.components), self.scratch(2 * n)
        self.pulls, self.last = self.scratch(2 * n), self.scratch(self.dim)
        self.last[0] = NAN
        self.reference = self.carried("reference", 2 * n + 3)
        self.linearise()

    cdef void linearise(self) noexcept nogil:
        """Expand the log posterior to second order about the reference."""
        cdef size_t i, j, n = self.graph.nodes
        cdef const double* rates = self.reference
        cdef double* anchor = self.work
        cdef Nodes* nodes
        cdef Ridges* ridges
        for i in range(2 * n):
            anchor[i] = vlog(rates[i] / (1 - rates[i]))
        self.sum_levels(anchor)
        for i in range(2):
            roughness(&self.graph, anchor + i * n, self.pulls + i * n)
        for i in range(n):
            nodes, ridges, j = self.graph.runs + i // RUN, self.ridges + i // RUN, i % RUN
            nodes.degree[j] = self.degree[i]
            nodes.slope.x[j], nodes.slope.y[j] = self.level_slope(i, 0), self.level_slope(i, 1)
            nodes.strain.x[j], nodes.strain.y[j] = -self.pulls[i], -self.pulls[n + i]
            nodes.own.a[j], nodes.own.b[j] = self.stake[i] / self.priors[0].variance, 0
            nodes.own.c[j] = self.stake[i] / self.priors[1].variance
            ridges.anchor.x[j], ridges.anchor.y[j] = anchor[i], anchor[n + i]
            ridges.slope.x[j] = ridges.slope.y[j] = 0
            ridges.any_straightened &= j > 0
            if <Py_ssize_t>i < self.count and self.tables.r0[i] + self.tables.r1[i] > 0:
                self.linearise_table(i)
        self.balance = confounding(&self.graph, self.count, Pair(rates[2 * n], rates[2 * n + 1]))

    cdef void linearise_table(self, size_t i) noexcept nogil:
        """Take its column total as normal, with a mean that is linear in the log odds."""
        cdef size_t j = i % RUN, n = self.graph.nodes
        cdef Nodes* nodes = self.graph.runs + i // RUN
        cdef Ridges* ridges = self.ridges + i // RUN
        cdef double r0 = self.tables.r0[i], r1 = self.tables.r1[i], c0 = self.tables.c0[i]
        cdef double p0 = self.reference[i], p1 = self.reference[n + i]
        cdef double s0 = r0 * p0 * (1 - p0), s1 = r1 * p1 * (1 - p1), information = s0 + s1
        cdef double hits = r0 * p0 + r1 * p1, misses = r0 + r1 - hits
        nodes.slope.x[j] += s0 * (c0 - hits) / information
        nodes.slope.y[j] += s1 * (c0 - hits) / information
        nodes.own.a[j] += s0 * s0 / information
        nodes.own.b[j] = s0 * s1 / information
        nodes.own.c[j] += s1 * s1 / information
        # A ridge that runs into a corner of the square of rates widens there.
        cdef double gap = ridges.anchor.x[j] - ridges.anchor.y[j]
        cdef double margin = c0 - (r0 if gap > 0 else r1)
        cdef double weakest = self.degree[i] * min(self.reference[2 * n], self.reference[2 * n + 1])
        if information > 5 + weakest / 4 and (gap * gap < 9 or margin ** 2 > 4 * information):
            ridges.share[j], ridges.odds[j] = self.tables.share[i], self.tables.odds[i]
            ridges.crest[j], ridges.floor[j] = vlog(ridges.odds[j]), (1 + weakest / 4) / (r0 + r1)
            ridges.unit[j] = (r0 + r1) / (information + 1 + weakest / 4)
            ridges.level[j], ridges.any_straightened = vlog(hits / misses), True
            ridges.slope.x[j] = s0 * (r0 + r1) / (hits * misses)
            ridges.slope.y[j] = s1 * (r0 + r1) / (hits * misses)

    cdef void sum_levels(self, const double* logits) noexcept nogil:
        cdef Py_ssize_t c, k, start
        for c in range(self.components):
            start = self.starts[c] + self.graph.leaves  # which have no stake
            for k in range(2):
                self.levels[2 * c + k] = dot(
                    <double*>self.stake + start, <double*>logits + k * self.graph.nodes + start,
                    self.starts[c + 1] - start)

    cdef void place(self, const double* point) noexcept nogil:
        """Set `precisions` and `logits` from a point, unless it is the last one."""
        cdef Py_ssize_t r, n = self.graph.nodes
        if memcmp(point, self.last, self.dim * sizeof(double)) == 0:
            return
        memcpy(self.last, point, self.dim * sizeof(double))
        self.precisions[0], self.precisions[1] = vexp(-2 * point[0]), vexp(-2 * point[1])
        cdef double scale = 1 + self.balance * self.precisions[1] / self.precisions[0]
        self.precisions[0] *= scale
        self.precisions[1] *= scale
        eliminate(&self.graph, self.both_precisions())
        unfold(&self.graph, self.both_precisions(), point + 2, self.logits)
        for r in range(runs_in(n)):
            to_logits(self.ridges + r, lanes_in(r, n), self.logits + r * RUN,
                      self.logits + n + r * RUN)

    cdef void locate(self, double* point) noexcept nogil:
        """The inverse of `place`."""
        cdef Py_ssize_t r, n = self.graph.nodes
        cdef double* field = self.heights
        self.last[0] = NAN
        memcpy(field, self.logits, 2 * n * sizeof(double))
        for r in range(runs_in(n)):
            to_field(self.ridges + r, lanes_in(r, n), field + r * RUN, field + n + r * RUN)
        cdef double scale = 1 + self.balance * self.precisions[1] / self.precisions[0]
        for r in range(2):
            point[r] = 0.5 * log(scale / self.precisions[r])
        eliminate(&self.graph, self.both_precisions())
        fold_up(&self.graph, self.both_precisions(), field, point + 2)

    cdef double squares(self, Py_ssize_t k) noexcept nogil:
        """What field k's precision multiplies. It leaves the field's `pulls`."""
        return self.priors[k].squares + roughness(
            &self.graph, self.logits + k * self.graph.nodes, self.pulls)

    cdef double log_prior(self) noexcept nogil:
        """Of the `logits` and the log sds."""
        cdef Py_ssize_t i, k
        cdef double twice = 0
        self.sum_levels(self.logits)
        for k in range(2):
            twice += (self.freedom(k) * vlog(self.precisions[k])
                      - self.precisions[k] * self.squares(k))
            for i in range(self.components):
                twice -= ((self.levels[2 * i + k] - self.priors[k].mean) ** 2
                          / self.priors[k].variance)
        return twice / 2

    cdef int log_densities(self, const double* points, Py_ssize_t count,
                           double* out) except -1 nogil:
        cdef Py_ssize_t b, r, j, n = self.graph.nodes
        cdef double height
        cdef double[RUN] logs
        cdef Nodes* nodes
        cdef Ridges* ridges
        for b in range(count):
            self.place(points + b * self.dim)
            self.tables.weigh(self.logits, self.logits + n, self.heights)
            height = self.log_prior() + total(&self.graph, self.heights, self.count)
            for r in range(runs_in(n)):
                nodes, ridges = self.graph.runs + r, self.ridges + r
                for j in range(lanes_in(r, n)):
                    logs[j] = vlog(nodes.root.a[j] * nodes.root.c[j] * ridges.by_level[j])
                height += total(&self.graph, logs, lanes_in(r, n))
            out[b] = height if isfinite(height) else -INFINITY
        return 0

    cdef int force(self, const double* point, double* out) except -1 nogil:
        cdef Py_ssize_t r, c, k, start, n = self.graph.nodes
        cdef double* slopes = out + 2
        self.place(point)
        self.sum_levels(self.logits)
        slopes[n - 1] = slopes[2 * n - 1] = 0
        self.tables.slopes(self.logits, self.logits + n, slopes, slopes + n)
        for k in range(2):
            out[k] = self.precisions[k] * self.squares(k) - self.freedom(k)
            add_scaled(slopes + k * n, self.precisions[k], self.pulls, n)
            for c in range(self.components):
                start = self.starts[c] + self.graph.leaves
                add_scaled(slopes + k * n + start,
                           (self.priors[k].mean - self.levels[2 * c + k]) / self.priors[k].variance,
                           self.stake + start, self.starts[c + 1] - start)
        for r in range(runs_in(n)):
            to_field_slopes(self.ridges + r, lanes_in(r, n), slopes + r * RUN, slopes + n + r * RUN)
        cdef Pair by = unfold_slopes(&self.graph, self.both_precisions(), point + 2, slopes)
        out[0] -= 2 * self.precisions[0] * by.x
        out[1] -= 2 * self.precisions[1] * by.y
        cdef double ratio = self.balance * self.precisions[1] / self.precisions[0]
        cdef double by_ratio = (out[0] + out[1]) * ratio / (1 + ratio)
        out[0] -= by_ratio
        out[1] += by_ratio
        return 0

    cdef void record(self, const double* point, double* row) noexcept nogil:
        cdef Py_ssize_t i, k, n = self.graph.nodes, count = self.count
        cdef double* rates = self.work
        cdef double* logits = self.logits
        self.place(point)
        for i in range(2 * n):
            rates[i] = 1 / (1 + vexp(-logits[i]))
        for k in range(2):
            row[2 * count + k] = (logits[k * n + count] if n > count
                                  else total(&self.graph, logits + k * n, n) / n)
            row[2 * count + 2 + k] = 1 / self.precisions[k]
            for i in range(count):
                row[k * count + self.places[i]] = rates[k * n + i]

    def point_of(self, logits, variances):
        """From (2, node) log odds and the two fields' variances."""
        cdef Py_ssize_t size = 2 * self.graph.nodes
        memcpy(self.logits, self.bind(logits, size), size * sizeof(double))
        self.precisions[0], self.precisions[1] = 1 / variances[0], 1 / variances[1]
        result = np.empty(self.dim)
        cdef double[::1] out = result
        self.locate(&out[0])
        return result


cdef double confounding(const Graph* graph, size_t count, Pair precisions) noexcept nogil:
    """The first variance's weight beside the second's if it is alike in all the tables, or 0."""
    cdef Symmetric information = Symmetric(0, 0, 0)
    cdef double first, second, weight
    cdef size_t i
    for i in range(count):
        first, second = graph.runs[i // RUN].own.a[i % RUN], graph.runs[i // RUN].own.c[i % RUN]
        weight = 1 / (1 + first / precisions.x + second / precisions.y) ** 2
        information.a += weight * first * first
        information.b += weight * first * second
        information.c += weight * second * second
    if information.b ** 2 > 0.4 * information.a * information.c:
        return sqrt(information.a / information.c)
    return 0
