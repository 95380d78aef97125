"""The general kernels, set up for the user's density. In set-up they may be `forgiving`."""

from mcmcfit._engine.mixture import Mixture
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.independence import Independence
from mcmcfit._kernels.walk import Reverting, Walk
from mcmcfit._types import Array
from mcmcfit.generic._problem import Problem


def walk_burnin(dim: int) -> int:
    return max(1000, min(30 * dim * dim, 500 * dim))


def walk(
    problem: Problem, root: Array, tunes: str, ahead: int = 8, forgiving: bool = False
) -> Blueprint[Walk]:
    target, batch = problem.blueprint(forgiving), min(problem.batch, ahead)
    return Blueprint(Walk, target=target, root=root, tunes=tunes, batch=batch)


def jumps(problem: Problem, mixture: Mixture, forgiving: bool = False) -> Blueprint[Independence]:
    target = problem.blueprint(forgiving)
    return Blueprint(Independence, target=target, proposal=mixture.blueprint, batch=problem.batch)


def reverting(problem: Problem, t: Mixture, forgiving: bool = False) -> Blueprint[Reverting]:
    shape = {"centre": t.centres[0], "root": t.roots[0], "df": t.df, "bounds": t.bounds}
    target = problem.blueprint(forgiving)
    return Blueprint(Reverting, target=target, batch=min(problem.batch, 3), **shape)
