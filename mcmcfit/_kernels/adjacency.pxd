# A graph that can be changed a tie at a time. Each node's neighbours are kept twice: as a row of
# bits, which is quickest in a small or dense graph, and as a list, for a large and sparse one.

from libc.stdint cimport uint32_t, uint64_t


cdef struct Tie:
    int tail
    int head


cdef struct Entry:
    int node
    int place  # of the tie in the graph's list, on its tail's side; -1 on its head's


cdef struct Side:  # the ties out of each node, or those into it
    Py_ssize_t nodes
    Py_ssize_t words
    uint64_t* bits  # (node, word)
    int* degree
    Entry* lists  # (rank, node), so that only the first few rows are ever touched


cdef struct Adjacency:  # the two sides of an undirected graph are the same arrays
    Side out
    Side into
    Tie* ties
    Py_ssize_t count


cdef inline int ones(uint64_t word) noexcept nogil:
    # Compilers know this idiom, and emit one instruction where there is one.
    word -= (word >> 1) & 0x5555555555555555ULL
    word = (word & 0x3333333333333333ULL) + ((word >> 2) & 0x3333333333333333ULL)
    return (((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL) >> 56


cdef inline int below(uint32_t random, uint64_t count) noexcept nogil:
    return (random * count) >> 32


cdef inline int has(const Side* side, int i, int j) noexcept nogil:
    return side.bits[i * side.words + (j >> 6)] >> (j & 63) & 1


cdef inline int neighbour(const Side* side, int i, int rank) noexcept nogil:
    return side.lists[rank * side.nodes + i].node


cdef inline int count_shared(const Side* a, int i, const Side* b, int j) noexcept nogil:
    """How many nodes are both neighbours of i on side `a` and of j on side `b`."""
    cdef Py_ssize_t w, words = a.words
    cdef int rank, total = 0
    if words <= 8 or words <= 2 * a.degree[i]:
        for w in range(words):
            total += ones(a.bits[i * words + w] & b.bits[j * words + w])
    else:
        for rank in range(a.degree[i]):
            total += has(b, j, neighbour(a, i, rank))
    return total


cdef inline int list_shared(const Side* a, int i, const Side* b, int j, int* out) noexcept nogil:
    """As `count_shared`, and write them to `out`."""
    cdef Py_ssize_t w, words = a.words
    cdef int rank, total = 0
    cdef uint64_t word
    if words <= 4 or words <= a.degree[i] // 2:
        for w in range(words):
            word = a.bits[i * words + w] & b.bits[j * words + w]
            while word:
                out[total] = 64 * w + ones(~word & (word - 1))
                word &= word - 1
                total += 1
    else:
        for rank in range(a.degree[i]):
            out[total] = neighbour(a, i, rank)
            total += has(b, j, out[total])
    return total


cdef inline Entry* entry_of(Side* side, int i, int j) noexcept nogil:
    cdef Entry* entry = side.lists + (side.degree[i] - 1) * side.nodes + i
    while entry.node != j:
        entry -= side.nodes
    return entry


cdef inline void enlist(Side* side, int i, int j, int place) noexcept nogil:
    side.bits[i * side.words + (j >> 6)] ^= <uint64_t>1 << (j & 63)
    side.lists[side.degree[i] * side.nodes + i] = Entry(j, place)
    side.degree[i] += 1


cdef inline int strike(Side* side, int i, int j) noexcept nogil:
    cdef Entry* entry = entry_of(side, i, j)
    cdef int place = entry.place
    side.bits[i * side.words + (j >> 6)] ^= <uint64_t>1 << (j & 63)
    side.degree[i] -= 1
    entry[0] = side.lists[side.degree[i] * side.nodes + i]
    return place


cdef inline void link(Adjacency* graph, Tie tie, int place) noexcept nogil:
    graph.ties[place] = tie
    enlist(&graph.out, tie.tail, tie.head, place)
    enlist(&graph.into, tie.head, tie.tail, -1)


cdef inline int unlink(Adjacency* graph, Tie tie) noexcept nogil:
    """Part the tie's ends and return its place, which `link` must fill again or `close` close."""
    cdef int place = strike(&graph.out, tie.tail, tie.head)
    cdef int other = strike(&graph.into, tie.head, tie.tail)
    return max(place, other)


cdef inline void close(Adjacency* graph, int place) noexcept nogil:
    graph.count -= 1
    cdef Tie last = graph.ties[graph.count]
    if place != graph.count:
        graph.ties[place] = last
        entry_of(&graph.out, last.tail, last.head).place = place


cdef inline void add(Adjacency* graph, Tie tie) noexcept nogil:
    link(graph, tie, graph.count)
    graph.count += 1


cdef inline void clear(Adjacency* graph) noexcept nogil:
    cdef Py_ssize_t t, words = graph.out.words
    cdef int i, j
    for t in range(graph.count):
        i, j = graph.ties[t].tail, graph.ties[t].head
        graph.out.bits[i * words + (j >> 6)] = graph.into.bits[j * words + (i >> 6)] = 0
        graph.out.degree[i] = graph.into.degree[j] = 0
    graph.count = 0
