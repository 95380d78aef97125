"""A Markov chain of births and deaths of a graph's ties."""

cimport cython
from libc.stdint cimport uint16_t, uint32_t, uint64_t

from mcmcfit._kernels.adjacency cimport (
    Adjacency, Tie, add, below, close, count_shared, has, link, list_shared, neighbour, unlink,
)
from mcmcfit._kernels.exchange cimport Simulator
from mcmcfit._kernels.graph cimport Network
from mcmcfit._kernels.kernel cimport Part
from mcmcfit._kernels.linalg cimport dot
from mcmcfit._kernels.variates cimport bitgen_t, uniform
from mcmcfit._kernels.vecmath cimport vexp

import numpy as np

cdef enum:
    BRIDGES = 6  # each a tenth of a draw, which about doubles the effective draws for the cost
    FLIPS = 4  # chances in a draw to swap the graph for its complement
    ROUND = 32  # proposals of one kind in a row, so that the processor can predict their branches


cdef struct Noise:  # the random numbers of one proposal
    uint32_t first
    uint32_t second
    uint32_t third
    uint32_t coins
    double level


cdef inline Noise noise_from(bitgen_t* rng) noexcept nogil:
    cdef uint64_t choice = rng.next_uint64(rng.state), rest = rng.next_uint64(rng.state)
    cdef uint64_t more = rng.next_uint64(rng.state)
    return Noise(choice >> 32, <uint32_t>choice, more >> 32, <uint32_t>more,
                 <double><long long>(rest >> 11) * 2.0 ** -53)


@cython.final
cdef class Lottery(Part):
    """Random pairs of nodes: two `kinds` by their `tickets`, then any node of each."""

    cdef Py_ssize_t count, total
    cdef const int* kinds
    cdef const int* members  # the nodes, by kind
    cdef const int* first_member
    cdef const uint16_t* drum  # two kinds for each ticket, a byte each, in order
    cdef const int* first_ticket
    cdef const float* chances
    cdef const double* totals

    def __init__(self, state, /, *, kinds, tickets):
        sizes, rows = np.bincount(kinds), tickets.sum(1)
        self.count, self.total = len(sizes), rows.sum()
        if self.count > 256 or sizes.min() < 1 or tickets.min() < 1:
            raise ValueError("up to 256 kinds each need a node, and each pair of them a ticket")
        self.kinds = self.bind_ints(kinds, len(kinds))
        self.members = self.bind_ints(np.argsort(kinds, kind="stable"), len(kinds))
        self.first_member = self.bind_ints(np.append(0, sizes.cumsum()), self.count + 1)
        self.first_ticket = self.bind_ints(np.append(0, rows.cumsum()), self.count + 1)
        labels = np.add.outer(256 * np.arange(self.count), np.arange(self.count))
        self.drum = <uint16_t*>self.address(labels.repeat(tickets.ravel()), np.uint16, self.total)
        self.chances = self.bind_floats(
            tickets / self.total / np.outer(sizes, sizes), self.count * self.count)
        self.totals = self.bind(rows / self.total / sizes, self.count)

    cdef inline int member(self, int kind, uint32_t random) noexcept nogil:
        cdef const int* first = self.first_member + kind
        return self.members[first[0] + below(random, first[1] - first[0])]

    cdef inline Tie pair(self, Noise noise) noexcept nogil:
        cdef int ticket = self.drum[below(noise.third, self.total)]
        return Tie(self.member(ticket >> 8, noise.first), self.member(ticket & 255, noise.second))

    cdef inline int partner(self, int node, Noise noise) noexcept nogil:
        """The head of a pair, given its tail."""
        cdef const int* first = self.first_ticket + self.kinds[node]
        return self.member(
            self.drum[first[0] + below(noise.third, first[1] - first[0])] & 255, noise.second)

    cdef inline double chance(self, int tail, int head) noexcept nogil:
        return self.chances[self.kinds[tail] * self.count + self.kinds[head]]

    cdef inline double chance_of_partner(self, int node, int partner) noexcept nogil:
        return self.chance(node, partner) / self.totals[self.kinds[node]]


@cython.final
cdef class GraphSimulator(Simulator):
    """Graphs by `steps` proposals from where the `network` starts.

    One kind of proposal adds or removes a tie. The other adds or removes two sides of a triangle:
    under strong clustering a lone tie is too short-lived to be built on. A run ends early if it
    fills the state's array of ties.

    A model can have a second mode near the empty or the complete graph, which neither reaches. So
    wherever theta @ `far_side` > 0, the graph may also swap with its complement.
    """

    cdef Network network
    cdef Lottery lottery
    cdef Adjacency* graph
    cdef Py_ssize_t steps
    cdef double orders, wedges, closing, returning
    cdef bint overflowed
    cdef const double* far_side
    cdef double* flipped

    def __init__(self, state, /, *, network, kinds, tickets, Py_ssize_t steps, far_side=None):
        self.network, self.lottery = network.build(state), Lottery({}, kinds=kinds, tickets=tickets)
        cdef Py_ssize_t nodes = self.network.nodes
        if len(kinds) != nodes:
            raise ValueError("every node needs a kind")
        self.graph, self.dim = &self.network.graph, self.network.dim
        self.steps, self.bridges, self.flipped = steps, BRIDGES, self.scratch(self.dim)
        self.orders = 2 - self.network.directed  # in which a pair may be drawn
        self.wedges = self.closing = 0.5 * self.network.triadic
        self.returning = 0.125 * self.network.reciprocal
        if far_side is not None and self.network.capacity >= nodes * (nodes - 1) / self.orders:
            self.far_side = self.bind(far_side, self.dim)

    cdef inline Tie random_tie(self, Noise noise) noexcept nogil:
        """An undirected tie comes either way round."""
        cdef Tie tie = self.graph.ties[below(noise.first, self.graph.count)]
        cdef int swap = (tie.tail ^ tie.head) * (noise.coins >> 1 & 1 & ~self.network.directed)
        return Tie(tie.tail ^ swap, tie.head ^ swap)

    cdef inline double birth_ratio(self, Tie tie, Py_ssize_t others) noexcept nogil:
        """The chance of proposing the tie just weighed, over that of proposing its death."""
        cdef double near = self.closing * self.network.paths
        near += self.returning * has(&self.graph.out, tie.head, tie.tail)
        cdef double far = self.orders * self.lottery.chance(tie.tail, tie.head)
        return ((1 - self.closing - self.returning) * far + near / max(others, 1)) * (others + 1)

    cdef inline void tie_birth(self, Noise noise) noexcept nogil:
        """Of the ends of a random two-path, the reverse of a random tie, or a random pair."""
        cdef Adjacency* graph = self.graph
        cdef double kind = (noise.coins >> 24) / 256.0
        cdef Tie tie
        if kind >= self.closing + self.returning:
            tie = self.lottery.pair(noise)
        elif graph.count == 0:
            return
        elif kind < self.returning:
            tie = self.random_tie(noise)
            tie = Tie(tie.head, tie.tail)
        else:
            tie = self.random_tie(noise)
            if graph.out.degree[tie.head] == 0:
                return
            tie.head = neighbour(
                &graph.out, tie.head, below(noise.second, graph.out.degree[tie.head]))
        if tie.tail == tie.head or has(&graph.out, tie.tail, tie.head):
            return
        cdef double odds = vexp(self.network.change(tie, 0))
        if noise.level * self.birth_ratio(tie, graph.count) < odds and self.has_room(1):
            add(graph, tie)

    cdef inline void tie_death(self, Noise noise) noexcept nogil:
        cdef Tie tie = self.graph.ties[below(noise.first, self.graph.count)]
        cdef double odds = vexp(self.network.change(tie, 1))
        if noise.level * odds < self.birth_ratio(tie, self.graph.count - 1):
            close(self.graph, unlink(self.graph, tie))

    cdef inline double wedge_ratio(self, int anchor, int node, Py_ssize_t others,
                                   int partners) noexcept nogil:
        """The chance of proposing a wedge's birth, over that of proposing its death."""
        return self.lottery.chance_of_partner(anchor, node) * partners * (others + 2) / others

    cdef inline void wedge_birth(self, Noise noise) noexcept nogil:
        """A random tie becomes any one side of a transitive triple with a random partner."""
        cdef Adjacency* graph = self.graph
        cdef Tie tie = self.random_tie(noise)
        cdef int kept = (noise.coins >> 2) % 3, node = self.lottery.partner(tie.tail, noise)
        cdef int first = node if kept == 2 else tie.tail, last = node if kept == 1 else tie.head
        cdef int middle = tie.tail + tie.head + node - first - last
        cdef Tie one, two
        other_sides(first, middle, last, kept, &one, &two)
        if ((node == tie.tail) | (node == tie.head) | has(&graph.out, one.tail, one.head)
                | has(&graph.out, two.tail, two.head)):
            return
        cdef double change = self.network.change(one, 0)
        link(graph, one, graph.count)
        change += self.network.change(two, 0)
        cdef int partners = count_shared(&graph.out, first, &graph.into, last) + 1
        if (noise.level * self.wedge_ratio(tie.tail, node, graph.count, partners) < vexp(change)
                and self.has_room(2)):
            graph.count += 1
            add(graph, two)
        else:
            unlink(graph, one)

    cdef inline void wedge_death(self, Noise noise) noexcept nogil:
        """A random tie and a random two-path between its ends keep just one of their three."""
        cdef Adjacency* graph = self.graph
        cdef Tie one, two, tie = self.random_tie(noise)
        cdef int* shared = self.network.shared
        cdef int partners = list_shared(&graph.out, tie.tail, &graph.into, tie.head, shared)
        if partners == 0:
            return
        cdef int kept = (noise.coins >> 2) % 3, middle = shared[below(noise.second, partners)]
        cdef int anchor = middle if kept == 2 else tie.tail
        cdef int node = middle if kept == 0 else tie.head if kept == 1 else tie.tail
        other_sides(tie.tail, middle, tie.head, kept, &one, &two)
        cdef double change = self.network.change(two, 1)
        cdef int place = unlink(graph, two)
        change += self.network.change(one, 1)
        if noise.level * vexp(change) < self.wedge_ratio(anchor, node, graph.count - 2, partners):
            close(graph, place)
            close(graph, unlink(graph, one))
        else:
            link(graph, two, place)

    cdef inline bint has_room(self, Py_ssize_t more) noexcept nogil:
        self.overflowed |= self.graph.count + more > self.network.capacity
        return not self.overflowed

    cdef void walk(self, Py_ssize_t steps, bitgen_t* rng) noexcept nogil:
        cdef Noise noise
        cdef bint wedge
        while steps > 0 and not self.overflowed:
            wedge = uniform(rng) < self.wedges
            for _ in range(min(steps, ROUND)):
                noise = noise_from(rng)
                if not wedge:
                    if noise.coins & 1:
                        self.tie_birth(noise)
                    elif self.graph.count:
                        self.tie_death(noise)
                elif self.graph.count:
                    if noise.coins & 1:
                        self.wedge_birth(noise)
                    else:
                        self.wedge_death(noise)
            steps -= ROUND

    cdef void complement(self) noexcept nogil:
        cdef int i, j
        for i in range(self.network.nodes):
            for j in range(self.network.nodes if self.network.directed else i):
                if has(&self.graph.out, i, j):
                    close(self.graph, unlink(self.graph, Tie(i, j)))
                elif i != j:
                    add(self.graph, Tie(i, j))

    cdef int draw(self, const double* theta, double* statistics, bitgen_t* rng) except -1 nogil:
        cdef double before
        self.overflowed = False
        self.network.weigh(theta)
        self.network.restart()
        if self.far_side != NULL and dot(<double*>theta, <double*>self.far_side, self.dim) > 0:
            for _ in range(FLIPS):
                before = self.network.recount(statistics)
                self.complement()
                # Barker's rule, since Metropolis's would alternate between modes of equal mass.
                if uniform(rng) * (1 + vexp(before - self.network.recount(self.flipped))) >= 1:
                    self.complement()
                self.walk((self.steps + FLIPS - 1) // FLIPS, rng)
        else:
            self.walk(self.steps, rng)
        self.network.recount(statistics)
        return 0

    cdef void bridge(self, const double* theta, double* statistics, bitgen_t* rng) noexcept nogil:
        self.network.weigh(theta)
        self.walk(self.steps // 10, rng)
        self.network.recount(statistics)

    cdef void keep(self) noexcept nogil:
        self.network.keep()


cdef inline void other_sides(int first, int middle, int last, int kept, Tie* one,
                             Tie* two) noexcept nogil:
    """Of first -> last, first -> middle and middle -> last, the two that are not `kept`."""
    one[0] = Tie(first, middle if kept == 0 else last)
    two[0] = Tie(first, middle) if kept == 2 else Tie(middle, last)
