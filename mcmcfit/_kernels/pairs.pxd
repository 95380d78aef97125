# A graph with a pair of numbers at each node.
#
# Nodes are held in runs, a lane each, so that whatever does not pass along an edge is a vector
# loop. So is all that concerns a star's leaves, since they only add to the hub and read from it.

from mcmcfit._kernels.linalg cimport dot

cdef enum:
    RUN = 64


cdef struct Pair:
    double x, y


cdef struct Symmetric:
    double a, b, c  # [[a, b], [b, c]]


cdef struct Pairs:
    double[RUN] x, y


cdef struct Symmetrics:
    double[RUN] a, b, c


cdef struct Nodes:
    double[RUN] degree
    Symmetrics own  # the node's block of the precision
    Pairs slope, strain  # the log density's gradient at 0 is slope - precisions * strain
    Symmetrics pivot
    Symmetrics variance  # the pivot's inverse
    Symmetrics root  # the variance's Cholesky factor, by rows
    Pairs pull
    Pairs around  # the weighted sum of later neighbours


cdef struct Slopes:  # in the `Nodes`' values
    Symmetrics pivot, variance
    Pairs pull, precisions


cdef struct Graph:
    Py_ssize_t nodes
    Py_ssize_t leaves  # 0, or in a star with weights of 1, all the nodes but the last
    const int* first  # of each node's neighbours, which ascend
    const int* later  # the first of them that comes after the node
    const int* neighbour
    const double* weight
    const double* ones
    Nodes* runs
    Slopes* slopes


cdef inline Py_ssize_t runs_in(Py_ssize_t nodes) noexcept nogil:
    return (nodes + RUN - 1) // RUN


cdef inline Py_ssize_t lanes_in(Py_ssize_t run, Py_ssize_t nodes) noexcept nogil:
    return min(nodes - run * RUN, <Py_ssize_t>RUN)


cdef inline Pair times(const Symmetrics* matrix, Py_ssize_t j, double x, double y) noexcept nogil:
    return Pair(matrix.a[j] * x + matrix.b[j] * y, matrix.b[j] * x + matrix.c[j] * y)


cdef inline double total(const Graph* graph, double* values, Py_ssize_t count) noexcept nogil:
    return dot(values, <double*>graph.ones, count)


cdef inline Pair totals(const Graph* graph, Pairs* values, Py_ssize_t count) noexcept nogil:
    return Pair(total(graph, values.x, count), total(graph, values.y, count))


cdef inline double roughness(const Graph* graph, const double* values,
                             double* pulls) noexcept nogil:
    """The weighted sum of squared steps along the edges, and the steps' sum from each node."""
    cdef Py_ssize_t i, e, leaves = graph.leaves, last = graph.nodes - 1
    cdef double step, pull, own, squares = 0, hub = values[last]
    if leaves:
        for i in range(leaves):
            pulls[i] = hub - values[i]
        pulls[last] = -total(graph, pulls, leaves)
        return dot(pulls, pulls, leaves)
    for i in range(graph.nodes):
        pull = own = 0
        for e in range(graph.first[i], graph.first[i + 1]):
            step = values[graph.neighbour[e]] - values[i]
            pull += graph.weight[e] * step
            own += graph.weight[e] * step * step
        pulls[i] = pull
        squares += own
    return squares / 2
