"""The statistics of an exponential random graph, and how one tie changes them."""

from libc.math cimport rint
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from mcmcfit._kernels.adjacency cimport Entry, add, clear, count_shared, has, list_shared
from mcmcfit._kernels.linalg cimport add_scaled, combine, dot
from mcmcfit._kernels.vecmath cimport fabs

import numpy as np

cdef enum:
    MATCH, DISTANCE, MATRIX  # the kinds of `Pairing`

PAIRINGS = ("match", "distance", "matrix")


cdef class Network(Part):
    """A graph that starts as the state's "ties", of which "tie_count" are in use.

    `tables` is (statistic, 4, node). A statistic sums its first row over both ends of each tie,
    its second over out-degrees (or degrees), its third over in-degrees, and its last over the
    ties' numbers of two-paths. It also counts `mutual` pairs and `cyclic` triples with the given
    weights, and any of the `pairings` (kind, statistic, values) that names it.
    """

    def __init__(self, state, /, *, bint directed, tables, mutual, cyclic, pairings):
        self.dim, _, self.nodes = np.shape(tables)
        cdef Py_ssize_t p, nodes = self.nodes
        self.tables = self.bind(tables, self.dim * 4 * nodes)
        self.mutual, self.cyclic = self.bind(mutual, self.dim), self.bind(cyclic, self.dim)
        self.directed, self.reciprocal = directed, mutual.any()
        self.triadic = tables[:, 3].any() or cyclic.any()
        self.curved = abs(np.diff(tables[:, 3], 2)).max(initial=0) > 1e-9
        self.pairing_count = len(pairings)
        self.pairings = <Pairing*>self.scratch(2 * self.pairing_count)
        for p, (kind, index, values) in enumerate(pairings):
            self.pairings[p].kind, self.pairings[p].index = PAIRINGS.index(kind), index
            self.pairings[p].values = self.bind(values, nodes * (nodes if kind == "matrix" else 1))
        state["ties"] = np.require(state["ties"], np.intc, ["C", "W"])
        self.capacity = len(state["ties"])
        self.start = <Tie*>self.address(state["ties"], np.intc, 2 * self.capacity)
        self.start_count = self.carried("tie_count", 1)
        self.graph.ties, self.graph.out = <Tie*>self.scratch(self.capacity + 1), self.empty_side()
        self.graph.into = self.empty_side() if directed else self.graph.out
        self.zeros, self.values = self.scratch(4 * nodes), self.scratch(4 * nodes + 1)
        self.tallies, self.shared = self.scratch(4 * nodes), <int*>self.scratch(nodes)
        self.inverses = self.bind(1.0 / np.arange(nodes).clip(1), nodes)

    cdef Side empty_side(self) except *:
        cdef Py_ssize_t nodes = self.nodes, words = (nodes + 63) // 64
        # Pages that are never written take no memory.
        lists = np.empty(nodes * nodes)
        return Side(nodes, words, <uint64_t*>self.scratch(nodes * words), <int*>self.scratch(nodes),
                    <Entry*>self.address(lists, np.float64, nodes * nodes))

    cdef void restart(self) noexcept nogil:
        cdef Py_ssize_t t
        clear(&self.graph)
        for t in range(<Py_ssize_t>self.start_count[0]):
            add(&self.graph, self.start[t])

    cdef void keep(self) noexcept nogil:
        memcpy(self.start, self.graph.ties, self.graph.count * sizeof(Tie))
        self.start_count[0] = self.graph.count

    cdef void weigh(self, const double* theta) noexcept nogil:
        """Merge the tables into `values`, so that a change costs the same however many they are."""
        cdef Py_ssize_t size = 4 * self.nodes
        self.theta = theta
        combine(self.values, self.zeros, self.tables, size, theta, self.dim, size)
        self.mutual_value = dot(<double*>theta, <double*>self.mutual, self.dim)
        self.cyclic_value = dot(<double*>theta, <double*>self.cyclic, self.dim)

    cdef double change(self, Tie tie, int present) noexcept nogil:
        """theta @ (the statistics with the tie - those without it).

        `paths` becomes the sum of 1 / out-degree over the nodes between its ends.
        """
        cdef Py_ssize_t p, nodes = self.nodes
        cdef int i = tie.tail, j = tie.head
        cdef const double* tail = self.values + nodes + self.graph.out.degree[i] - present
        cdef const double* head = (self.values + (1 + self.directed) * nodes
                                   + self.graph.into.degree[j] - present)
        cdef double total = (self.values[i] + self.values[j]
                             + (tail[1] - tail[0]) + (head[1] - head[0]))
        for p in range(self.pairing_count):
            total += self.theta[self.pairings[p].index] * paired(self.pairings + p, tie, nodes)
        if self.reciprocal:
            total += self.mutual_value * has(&self.graph.out, j, i)
        if self.triadic:
            total += triad_change(self, i, j, present)
        return total

    cdef double recount(self, double* statistics) noexcept nogil:
        """Write the statistics, and return theta @ them."""
        cdef Py_ssize_t k, p, t, nodes = self.nodes
        cdef const Side* out = &self.graph.out
        cdef const Side* into = &self.graph.into
        cdef double* tallies = self.tallies
        cdef double mutual = 0, cyclic = 0
        cdef int i, j
        memset(tallies, 0, 4 * nodes * sizeof(double))
        for i in range(nodes):
            tallies[i] = out.degree[i] + self.directed * into.degree[i]
            tallies[nodes + out.degree[i]] += 1
            tallies[2 * nodes + into.degree[i]] += self.directed
        for t in range(self.graph.count if self.triadic or self.directed else 0):
            i, j = self.graph.ties[t].tail, self.graph.ties[t].head
            tallies[3 * nodes + count_shared(out, i, into, j)] += 1
            if self.directed:
                mutual += has(out, j, i)
                cyclic += count_shared(out, j, into, i)
        for k in range(self.dim):
            statistics[k] = dot(<double*>self.tables + k * 4 * nodes, tallies, 4 * nodes)
        add_scaled(statistics, mutual / 2, self.mutual, self.dim)
        add_scaled(statistics, cyclic / 3, self.cyclic, self.dim)
        for p in range(self.pairing_count):
            statistics[self.pairings[p].index] += summed(self.pairings + p, &self.graph)
        for k in range(self.dim):  # thirds of a triangle add up to a whole one
            if fabs(statistics[k] - rint(statistics[k])) < 1e-14 * statistics[k]:
                statistics[k] = rint(statistics[k])
        return dot(<double*>self.theta, statistics, self.dim)

    def statistics(self):
        """Those of the starting graph."""
        result = np.zeros(self.dim)
        cdef double[::1] out = result
        self.restart()
        self.weigh(&out[0])
        self.recount(&out[0])
        return result

    def changes(self, const int[:, ::1] pairs):
        """For each pair, the starting graph's statistics with that tie less those without it."""
        result = np.empty((self.dim, pairs.shape[0]))
        cdef double[:, ::1] out = result, units = np.eye(self.dim)
        cdef Py_ssize_t k, p
        self.restart()
        for k in range(self.dim):
            self.weigh(&units[k, 0])
            for p in range(pairs.shape[0]):
                out[k, p] = self.change(
                    Tie(pairs[p, 0], pairs[p, 1]), has(&self.graph.out, pairs[p, 0], pairs[p, 1]))
        return result.T


cdef inline double paired(const Pairing* term, Tie tie, Py_ssize_t nodes) noexcept nogil:
    if term.kind == MATCH:
        return term.values[tie.tail] == term.values[tie.head]
    if term.kind == DISTANCE:
        return fabs(term.values[tie.tail] - term.values[tie.head])
    return term.values[tie.tail * nodes + tie.head]


cdef inline double summed(const Pairing* term, const Adjacency* graph) noexcept nogil:
    cdef Py_ssize_t t
    cdef double total = 0
    for t in range(graph.count):
        total += paired(term, graph.ties[t], graph.out.nodes)
    return total


cdef inline double gain(Network network, int i, int j, int present) noexcept nogil:
    """What the tie i -> j gains from the two-path that the tie being weighed completes."""
    cdef const double* at = network.values + 3 * network.nodes
    if network.curved:
        at += count_shared(&network.graph.out, i, &network.graph.into, j) - present
    return at[1] - at[0]


cdef inline double triad_change(Network network, int i, int j, int present) noexcept nogil:
    cdef const Side* out = &network.graph.out
    cdef const Side* into = &network.graph.into
    cdef int* shared = network.shared
    cdef int s, between = list_shared(out, i, into, j, shared)
    cdef double paths = 0, total = network.values[3 * network.nodes + between]
    for s in range(between):
        paths += network.inverses[out.degree[shared[s]]]
        if not network.directed:
            total += gain(network, i, shared[s], present) + gain(network, j, shared[s], present)
    network.paths = paths
    if network.directed:
        for s in range(list_shared(out, i, out, j, shared)):
            total += gain(network, i, shared[s], present)
        for s in range(list_shared(into, i, into, j, shared)):
            total += gain(network, shared[s], j, present)
        if network.cyclic_value != 0:
            total += network.cyclic_value * count_shared(out, j, into, i)
    return total
