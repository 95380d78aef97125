"""A Markov chain of births and deaths of a graph's ties."""

cimport cython

from mcmcfit._kernels.adjacency cimport (
    Adjacency, Tie, add, below, close, count_shared, has, link, list_shared, neighbour, unlink,
)
from mcmcfit._kernels.exchange cimport Simulator
from mcmcfit._kernels.graph cimport Network
from mcmcfit._kernels.linalg cimport dot
from mcmcfit._kernels.lottery cimport Lottery, Noise, noise_from
from mcmcfit._kernels.variates cimport bitgen_t, uniform
from mcmcfit._kernels.vecmath cimport vexp

cdef enum:
    BRIDGES = 6  # each a tenth of a draw, which about doubles the effective draws for the cost
    FLIPS = 4  # chances in a draw to swap the graph for its complement
    ROUND = 32  # proposals of one kind in a row, so that the processor can predict their branches


@cython.final
cdef class GraphSimulator(Simulator):
    """Graphs by `steps` proposals from where the `network` starts.

    A proposal adds or removes a tie, a mutual pair, or two sides of a triangle: where ties depend
    strongly on each other, a lone one is too short-lived to be built on. A run ends early if it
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
        if self.both_ways(noise):
            self.mutual_birth(tie, noise.level)
            return
        cdef double odds = vexp(self.network.change(tie, 0))
        if noise.level * self.birth_ratio(tie, graph.count) < odds and self.has_room(1):
            add(graph, tie)

    cdef inline void tie_death(self, Noise noise) noexcept nogil:
        cdef Tie tie = self.graph.ties[below(noise.first, self.graph.count)]
        if self.both_ways(noise):
            self.mutual_death(tie, noise.level)
            return
        cdef double odds = vexp(self.network.change(tie, 1))
        if noise.level * odds < self.birth_ratio(tie, self.graph.count - 1):
            close(self.graph, unlink(self.graph, tie))

    cdef inline bint both_ways(self, Noise noise) noexcept nogil:
        return self.network.reciprocal and noise.coins & 4

    cdef inline void mutual_birth(self, Tie tie, double level) noexcept nogil:
        cdef Adjacency* graph = self.graph
        cdef Tie back = Tie(tie.head, tie.tail)
        if has(&graph.out, back.tail, back.head):
            return
        cdef double change = self.network.change(tie, 0)
        level *= self.birth_ratio(tie, graph.count) * (graph.count + 2) / (graph.count + 1)
        link(graph, tie, graph.count)
        self.finish_birth(tie, back, level < vexp(change + self.network.change(back, 0)))

    cdef inline void mutual_death(self, Tie tie, double level) noexcept nogil:
        cdef Py_ssize_t count = self.graph.count
        cdef Tie back = Tie(tie.head, tie.tail)
        if not has(&self.graph.out, back.tail, back.head):
            return
        cdef double change = self.network.change(back, 1)
        cdef int place = unlink(self.graph, back)
        level *= vexp(change + self.network.change(tie, 1))
        self.finish_death(
            tie, back, place, level < self.birth_ratio(tie, count - 2) * count / (count - 1))

    cdef inline void finish_birth(self, Tie linked, Tie other, bint accepted) noexcept nogil:
        if accepted and self.has_room(2):
            self.graph.count += 1
            add(self.graph, other)
        else:
            unlink(self.graph, linked)

    cdef inline void finish_death(self, Tie other, Tie unlinked, int place,
                                  bint accepted) noexcept nogil:
        if accepted:
            close(self.graph, place)
            close(self.graph, unlink(self.graph, other))
        else:
            link(self.graph, unlinked, place)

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
        cdef double ratio = self.wedge_ratio(tie.tail, node, graph.count, partners)
        self.finish_birth(one, two, noise.level * ratio < vexp(change))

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
        cdef double ratio = self.wedge_ratio(anchor, node, graph.count - 2, partners)
        self.finish_death(one, two, place, noise.level * vexp(change) < ratio)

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
