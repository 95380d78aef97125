# Coordinates that straighten a large table's likelihood, a curved ridge in its two log odds.
#
# Across the ridge runs the `level`, the log odds of the whole table, and along it the `gap` between
# the rows' log odds. The ridge narrows as the rates near 0 or 1, and the level's unit narrows
# alike. Past a gap of 16 the map goes on in a straight line, so that it can always be inverted:
# `tilt` says what share of any further gap row 0 takes.

from libc.math cimport sqrt

from mcmcfit._kernels.hypergeometric cimport second_odds
from mcmcfit._kernels.pairs cimport Pairs, RUN
from mcmcfit._kernels.vecmath cimport at_least, at_most, vexp, vlog


cdef struct Ridges:  # of a run of tables
    double[RUN] share, odds  # as in `Hypergeometric`
    double[RUN] crest  # the log of those odds
    double[RUN] floor, unit  # what is added to the ridge's squared width, and what scales the sum
    Pairs anchor  # the log odds at which the field is 0
    double[RUN] level  # there
    Pairs slope  # of the level in the field, or 0 in a table that is left as it is
    double[RUN] by_level, by_gap  # the slopes of row 1's log odds; the first is also the Jacobian
    double[RUN] jacobian_by_level, jacobian_by_gap  # the slopes of the log Jacobian
    bint any_straightened


cdef inline bint straightened(const Ridges* run, Py_ssize_t j) noexcept nogil:
    return run.slope.x[j] + run.slope.y[j] > 0


cdef inline double within(double x, double limit) noexcept nogil:
    return at_most(at_least(x, -limit), limit)


cdef inline double tilt(const Ridges* run, Py_ssize_t j, double gap) noexcept nogil:
    """1 if row 0 is the one whose rate nears 0 or 1 as the gap widens."""
    cdef double share = run.share[j], odds = run.odds[j]
    return 1.0 if (odds * (1 - share) - share if gap > 0 else 1 - share - odds * share) > 0 else 0.0


cdef inline double width(const Ridges* run, Py_ssize_t j, double ratio,
                         double* log_slope) noexcept nogil:
    """Of the ridge at an odds ratio: the sd of a person's column, given their row."""
    cdef double share = run.share[j], odds = second_odds(share, run.odds[j], ratio)
    cdef double q0 = 1 / (1 + ratio * odds), q1 = 1 / (1 + odds)
    cdef double part0 = share * ratio * odds * q0 * q0, part1 = (1 - share) * odds * q1 * q1
    cdef double square = part0 + part1 + run.floor[j]
    log_slope[0] = part0 * part1 * (q0 - q1) / (square * (part0 + part1))
    return sqrt(square * run.unit[j])


cdef inline double bend(Ridges* run, Py_ssize_t j, double level, double gap) noexcept nogil:
    """Row 1's log odds."""
    cdef double near_gap = within(gap, 16), ratio = vexp(near_gap), share = run.share[j], widening
    cdef double scale = width(run, j, ratio, &widening), offset = scale * (level - run.crest[j])
    level = run.crest[j] + offset
    cdef double near_level = within(level, 60), whole = vexp(near_level)
    cdef double odds = second_odds(share, whole, ratio)
    cdef double q = 1 / (1 + whole), q0 = 1 / (1 + ratio * odds), q1 = 1 / (1 + odds)
    cdef double part0 = share * ratio * odds * q0 * q0, part1 = (1 - share) * odds * q1 * q1
    cdef double inverse = 1 / (part0 + part1), beyond = tilt(run, j, gap) - 1
    cdef double by_level = whole * q * q * inverse
    part0, part1 = part0 * inverse, part1 * inverse
    cdef double jacobian = 2 * q - 1 - by_level * (2 * (part0 * q0 + part1 * q1) - 1)
    cdef double by_gap = 2 * part0 * part1 * (q1 - q0) + (jacobian * offset + 1) * widening
    run.by_level[j] = by_level * scale if straightened(run, j) else 1.0
    run.by_gap[j] = by_level * offset * widening - part0 if gap == near_gap else beyond
    run.jacobian_by_level[j] = jacobian * scale
    run.jacobian_by_gap[j] = by_gap if gap == near_gap else 0.0
    return vlog(odds) + (level - near_level) + beyond * (gap - near_gap)


cdef inline void to_logits(Ridges* run, Py_ssize_t count, double* first,
                           double* second) noexcept nogil:
    """Turn the field into log odds, in place."""
    cdef double[RUN] levels, gaps
    cdef Py_ssize_t j
    for j in range(count):
        levels[j] = run.level[j] + run.slope.x[j] * first[j] + run.slope.y[j] * second[j]
        first[j] += run.anchor.x[j]
        second[j] += run.anchor.y[j]
        gaps[j], run.by_level[j] = first[j] - second[j], 1
    if not run.any_straightened:
        return
    for j in range(count):
        levels[j] = bend(run, j, levels[j], gaps[j])
    for j in range(count):
        if straightened(run, j):
            first[j], second[j] = levels[j] + gaps[j], levels[j]


cdef inline void to_field_slopes(const Ridges* run, Py_ssize_t count, double* first,
                                 double* second) noexcept nogil:
    """The reverse of `to_logits`, on slopes, with those of its log Jacobian."""
    cdef Py_ssize_t j
    cdef double both, by_level, by_gap
    for j in range(count * run.any_straightened):
        both = first[j] + second[j]
        by_level = both * run.by_level[j] + run.jacobian_by_level[j]
        by_gap = both * run.by_gap[j] + run.jacobian_by_gap[j] + first[j]
        if straightened(run, j):
            first[j] = by_level * run.slope.x[j] + by_gap
            second[j] = by_level * run.slope.y[j] - by_gap


cdef inline void to_field(const Ridges* run, Py_ssize_t count, double* first,
                          double* second) noexcept nogil:
    """The inverse of `to_logits`."""
    cdef Py_ssize_t j
    cdef double gap, near_gap, logit, odds, ratio, level, share, widening
    for j in range(count):
        gap, share = first[j] - second[j], run.share[j]
        near_gap = within(gap, 16)
        logit = second[j] - (tilt(run, j, gap) - 1) * (gap - near_gap)
        odds, ratio = vexp(within(logit, 100)), vexp(near_gap)
        level = logit - run.crest[j] + vlog((share * ratio + (1 - share) + ratio * odds)
                                            / (1 + odds * (share + (1 - share) * ratio)))
        level = level / width(run, j, ratio, &widening) + (run.crest[j] - run.level[j])
        gap -= run.anchor.x[j] - run.anchor.y[j]
        logit = second[j] - run.anchor.y[j]
        if straightened(run, j):
            logit = (level - run.slope.x[j] * gap) / (run.slope.x[j] + run.slope.y[j])
        first[j], second[j] = logit + gap, logit
