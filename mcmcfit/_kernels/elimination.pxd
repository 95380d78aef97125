# Standardising a normal field of pairs on a graph, by block elimination without fill-in.
#
# The field's precision is Laplacian x diag(precisions), plus a 2 x 2 block at each node. Where no
# node has two later neighbours, as on a path or a star, the elimination is exact and `unfold` takes
# standard normals to draws. On other graphs it is still one to one, with the stated Jacobian.

from libc.math cimport sqrt

from mcmcfit._kernels.linalg cimport dot
from mcmcfit._kernels.pairs cimport (Graph, Nodes, Pair, Pairs, RUN, Slopes, Symmetric, lanes_in,
                                     runs_in, times, total, totals)


cdef inline void invert(Nodes* run, Py_ssize_t j) noexcept nogil:
    cdef double a = run.pivot.a[j], b = run.pivot.b[j], c = run.pivot.c[j]
    cdef double scale = 1 / (a * c - b * b)
    run.variance.a[j], run.variance.b[j], run.variance.c[j] = scale * c, -scale * b, scale * a


cdef inline void absorb(const Graph* graph, size_t i, Pair tie, Symmetric variance,
                        Pair mean) noexcept nogil:
    """Node i takes over what an eliminated neighbour knew."""
    cdef Nodes* run = graph.runs + i // RUN
    cdef size_t j = i % RUN
    run.pivot.a[j] -= tie.x * tie.x * variance.a
    run.pivot.b[j] -= tie.x * tie.y * variance.b
    run.pivot.c[j] -= tie.y * tie.y * variance.c
    run.pull.x[j] += tie.x * mean.x
    run.pull.y[j] += tie.y * mean.y


cdef inline void eliminate(const Graph* graph, Pair precisions) noexcept nogil:
    cdef Py_ssize_t r, j, e, count
    cdef size_t i
    cdef Nodes* run
    cdef double scale, w
    cdef Pair mean
    for r in range(runs_in(graph.nodes)):
        run = graph.runs + r
        for j in range(lanes_in(r, graph.nodes)):
            run.pivot.a[j] = run.own.a[j] + run.degree[j] * precisions.x
            run.pivot.b[j] = run.own.b[j]
            run.pivot.c[j] = run.own.c[j] + run.degree[j] * precisions.y
            run.pull.x[j] = run.slope.x[j] - precisions.x * run.strain.x[j]
            run.pull.y[j] = run.slope.y[j] - precisions.y * run.strain.y[j]
    for r in range(runs_in(graph.leaves)):
        run, count = graph.runs + r, lanes_in(r, graph.leaves)
        for j in range(count):
            invert(run, j)
            mean = times(&run.variance, j, run.pull.x[j], run.pull.y[j])
            run.around.x[j], run.around.y[j] = mean.x, mean.y
        absorb(graph, graph.nodes - 1, precisions,
               Symmetric(total(graph, run.variance.a, count), total(graph, run.variance.b, count),
                         total(graph, run.variance.c, count)),
               totals(graph, &run.around, count))
    for i in range(<size_t>graph.leaves, <size_t>graph.nodes):
        run, j = graph.runs + i // RUN, i % RUN
        invert(run, j)
        mean = times(&run.variance, j, run.pull.x[j], run.pull.y[j])
        for e in range(graph.later[i], graph.first[i + 1]):
            w = graph.weight[e]
            absorb(graph, graph.neighbour[e], Pair(w * precisions.x, w * precisions.y),
                   Symmetric(run.variance.a[j], run.variance.b[j], run.variance.c[j]), mean)
    for r in range(runs_in(graph.nodes)):
        run = graph.runs + r
        for j in range(lanes_in(r, graph.nodes)):
            run.root.a[j] = scale = sqrt(run.variance.a[j])
            run.root.b[j], run.root.c[j] = run.variance.b[j] / scale, 1 / sqrt(run.pivot.c[j])


cdef inline Pair later_sum(const Graph* graph, Py_ssize_t i, const double* field) noexcept nogil:
    cdef Pair result = Pair(0, 0)
    cdef Py_ssize_t e
    for e in range(graph.later[i], graph.first[i + 1]):
        result.x += graph.weight[e] * field[graph.neighbour[e]]
        result.y += graph.weight[e] * field[graph.nodes + graph.neighbour[e]]
    return result


cdef inline Pair value(Nodes* run, Py_ssize_t j, Pair precisions, Pair around, double x,
                       double y) noexcept nogil:
    """A node's pair from its standard one, given the later nodes."""
    cdef Pair mean = times(&run.variance, j, run.pull.x[j] + precisions.x * around.x,
                           run.pull.y[j] + precisions.y * around.y)
    run.around.x[j], run.around.y[j] = around.x, around.y
    return Pair(mean.x + run.root.a[j] * x, mean.y + (run.root.b[j] * x + run.root.c[j] * y))


cdef inline void unfold(const Graph* graph, Pair precisions, const double* standard,
                        double* field) noexcept nogil:
    """Both are (2, node). The Jacobian is the product of each node's root.a * root.c."""
    cdef Py_ssize_t i, r, j, n = graph.nodes
    cdef Pairs found
    cdef Pair pair
    cdef Nodes* run
    for i in range(n - 1, graph.leaves - 1, -1):
        pair = value(graph.runs + <size_t>i // RUN, <size_t>i % RUN, precisions,
                     later_sum(graph, i, field), standard[i], standard[n + i])
        field[i], field[n + i] = pair.x, pair.y
    cdef Pair hub = Pair(field[n - 1], field[2 * n - 1])
    for r in range(runs_in(graph.leaves)):
        run = graph.runs + r
        for j in range(lanes_in(r, graph.leaves)):
            pair = value(run, j, precisions, hub, standard[r * RUN + j], standard[n + r * RUN + j])
            found.x[j], found.y[j] = pair.x, pair.y
        for j in range(lanes_in(r, graph.leaves)):
            field[r * RUN + j], field[n + r * RUN + j] = found.x[j], found.y[j]


cdef inline void fold_up(const Graph* graph, Pair precisions, const double* field,
                         double* standard) noexcept nogil:
    """The inverse of `unfold`."""
    cdef size_t i, j, n = graph.nodes
    cdef Nodes* run
    cdef Pair mean
    for i in range(n):
        run, j = graph.runs + i // RUN, i % RUN
        mean = value(run, j, precisions, later_sum(graph, i, field), 0, 0)
        standard[i] = (field[i] - mean.x) / run.root.a[j]
        standard[n + i] = (field[n + i] - mean.y - run.root.b[j] * standard[i]) / run.root.c[j]


cdef inline Pair unfold_slopes(const Graph* graph, Pair precisions, const double* standard,
                               double* slopes) noexcept nogil:
    """Turn `slopes` in the field into slopes in `standard`, and return those in the precisions.

    This is `unfold` and then `eliminate` in reverse, and includes the log Jacobian.
    """
    cdef Py_ssize_t i, r, j, e, count, n = graph.nodes
    cdef Pair pull, result = Pair(0, 0)
    cdef Symmetric pivot
    cdef Nodes* run
    cdef Slopes* by
    for r in range(runs_in(graph.leaves)):
        run, count = graph.runs + r, lanes_in(r, graph.leaves)
        slopes[n - 1] += precisions.x * (dot(run.variance.a, slopes + r * RUN, count)
                                         + dot(run.variance.b, slopes + n + r * RUN, count))
        slopes[2 * n - 1] += precisions.y * (dot(run.variance.b, slopes + r * RUN, count)
                                             + dot(run.variance.c, slopes + n + r * RUN, count))
    for i in range(graph.leaves, n):
        pull = times(&graph.runs[<size_t>i // RUN].variance, <size_t>i % RUN, slopes[i],
                     slopes[n + i])
        for e in range(graph.later[i], graph.first[i + 1]):
            slopes[graph.neighbour[e]] += graph.weight[e] * precisions.x * pull.x
            slopes[n + graph.neighbour[e]] += graph.weight[e] * precisions.y * pull.y
    for r in range(runs_in(n)):
        value_slopes(graph.runs + r, graph.slopes + r, lanes_in(r, n), precisions,
                     standard + r * RUN, slopes + r * RUN, n)
    for i in range(n - 1, graph.leaves - 1, -1):
        later_slopes(graph, i, &pivot, &pull)
        pivot_slopes(graph.runs + <size_t>i // RUN, graph.slopes + <size_t>i // RUN,
                     <size_t>i % RUN, precisions, pivot, pull)
    later_slopes(graph, 0, &pivot, &pull)
    for r in range(runs_in(n)):
        run, by = graph.runs + r, graph.slopes + r
        for j in range(lanes_in(r, graph.leaves)):
            pivot_slopes(run, by, j, precisions, pivot, pull)
        result.x += total(graph, by.precisions.x, lanes_in(r, n))
        result.y += total(graph, by.precisions.y, lanes_in(r, n))
    return result


cdef inline void value_slopes(const Nodes* run, Slopes* by, Py_ssize_t count, Pair precisions,
                              const double* standard, double* slopes, Py_ssize_t n) noexcept nogil:
    """The reverse of `value`, and the log Jacobian's slopes, for a run."""
    cdef Pairs given, own
    cdef Pair pull
    cdef Py_ssize_t j
    cdef double x, y, p0, p1, inverse, last, half
    for j in range(count):
        given.x[j], given.y[j] = slopes[j], slopes[n + j]
        own.x[j], own.y[j] = standard[j], standard[n + j]
    for j in range(count):
        x, y, inverse, last = given.x[j], given.y[j], 1 / run.root.a[j], run.root.c[j]
        pull, half = times(&run.variance, j, x, y), 0.5 * own.x[j] * inverse
        by.pull.x[j], by.pull.y[j] = pull.x, pull.y
        by.precisions.x[j], by.precisions.y[j] = pull.x * run.around.x[j], pull.y * run.around.y[j]
        p0 = run.pull.x[j] + precisions.x * run.around.x[j]
        p1 = run.pull.y[j] + precisions.y * run.around.y[j]
        by.variance.a[j] = x * p0 + half * (x - y * run.root.b[j] * inverse)
        by.variance.b[j], by.variance.c[j] = 0.5 * (x * p1 + y * p0) + half * y, y * p1
        by.pivot.a[j], by.pivot.b[j] = -0.5 * run.variance.a[j], -0.5 * run.variance.b[j]
        by.pivot.c[j] = -0.5 * (run.variance.c[j] + y * own.y[j] * last * last * last)
        given.x[j], given.y[j] = run.root.a[j] * x + run.root.b[j] * y, last * y
    for j in range(count):
        slopes[j], slopes[n + j] = given.x[j], given.y[j]


cdef inline void later_slopes(const Graph* graph, Py_ssize_t i, Symmetric* pivot,
                              Pair* pull) noexcept nogil:
    """The slopes in the later neighbours' pivots and pulls, weighted as `absorb` weights them."""
    cdef Py_ssize_t e
    cdef size_t j
    cdef double w
    cdef Slopes* by
    pivot[0], pull[0] = Symmetric(0, 0, 0), Pair(0, 0)
    for e in range(graph.later[i], graph.first[i + 1]):
        j, w = graph.neighbour[e], graph.weight[e]
        by, j = graph.slopes + j // RUN, j % RUN
        pivot.a += w * w * by.pivot.a[j]
        pivot.b += w * w * by.pivot.b[j]
        pivot.c += w * w * by.pivot.c[j]
        pull.x += w * by.pull.x[j]
        pull.y += w * by.pull.y[j]


cdef inline void pivot_slopes(const Nodes* run, Slopes* by, Py_ssize_t j, Pair precisions,
                              Symmetric g, Pair k) noexcept nogil:
    """The reverse of a node's elimination, from its `later_slopes` g and k."""
    cdef double l0 = precisions.x, l1 = precisions.y, p0 = run.pull.x[j], p1 = run.pull.y[j]
    cdef Symmetric v = Symmetric(run.variance.a[j], run.variance.b[j], run.variance.c[j])
    cdef Pair mean = times(&run.variance, j, p0, p1)
    cdef Pair pull = times(&run.variance, j, l0 * k.x, l1 * k.y)
    cdef double a = by.variance.a[j] + l0 * k.x * p0 - l0 * l0 * g.a
    cdef double b = by.variance.b[j] + 0.5 * (l0 * k.x * p1 + l1 * k.y * p0) - l0 * l1 * g.b
    cdef double c = by.variance.c[j] + l1 * k.y * p1 - l1 * l1 * g.c
    by.pull.x[j] += pull.x
    by.pull.y[j] += pull.y
    by.pivot.a[j] -= v.a * v.a * a + 2 * v.a * v.b * b + v.b * v.b * c
    by.pivot.b[j] -= v.a * v.b * a + (v.a * v.c + v.b * v.b) * b + v.b * v.c * c
    by.pivot.c[j] -= v.b * v.b * a + 2 * v.b * v.c * b + v.c * v.c * c
    by.precisions.x[j] += (k.x * mean.x - 2 * (g.a * l0 * v.a + g.b * l1 * v.b)
                           + run.degree[j] * by.pivot.a[j] - by.pull.x[j] * run.strain.x[j])
    by.precisions.y[j] += (k.y * mean.y - 2 * (g.b * l0 * v.b + g.c * l1 * v.c)
                           + run.degree[j] * by.pivot.c[j] - by.pull.y[j] * run.strain.y[j])
