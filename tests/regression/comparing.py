"""One fit as the reference for another."""

from reference import assert_moments


def moments(fit, *names):
    """(mean, sd) by name; by default of every parameter."""
    summary = fit.summary()
    return {name: tuple(summary.loc[name, ["mean", "sd"]]) for name in names or fit.names}


def assert_same_posterior(fit, other):
    assert_moments(fit, moments(other), other.summary()[["ess_bulk", "ess_tail"]].min(axis=None))
