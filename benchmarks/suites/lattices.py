"""Lattices and networks. Peers run side by side where they are installed.

ergmx is used if it can be imported, and R's ergm if Rscript (or the one that ERGM_RSCRIPT names)
has it. Otherwise, and for bayesImageS, the baseline is a figure recorded on one AMD EPYC core.
"""

import functools
import importlib.util
import os
import subprocess
import time
from dataclasses import dataclass

import numpy as np

import mcmcfit as mf
from harness import Race, Timing, least_ess

TITLE = "Lattices and networks"
HAS_ERGMX = importlib.util.find_spec("ergmx") is not None
# Million site updates a second by bayesImageS 0.7-1, on 256 x 256 at the critical point.
BAYES_IMAGES = {
    ("gibbs", 2): 10.5,
    ("gibbs", 5): 6.7,
    ("swendsen_wang", 2): 9.2,
    ("swendsen_wang", 5): 8.0,
}
GWESP = "edges + gwesp(0.25, fixed=TRUE)"
PROPOSALS = {"draws": 2000, "steps": 2000}
R_PROPOSALS = """
suppressMessages(library(ergm))
g <- network(as.matrix(read.table(file("stdin"))), directed = FALSE)
control <- control.simulate.formula(MCMC.burnin = 0, MCMC.interval = 2000, MCMC.prop = ~sparse)
run <- function(n) simulate(g ~ {}, coef = c({}, {}), nsim = n, output = "stats", control = control)
invisible(run(2))
cat(sum(system.time(run(2000))[1:2]))
"""


def florentine():
    return mf.datasets.load("florentine").to_numpy()


@functools.cache
def school():
    """205 nodes and about as many clustered ties, as in a school's friendships."""
    matrix = np.zeros((205, 205), int)
    [ties] = mf.network.simulate(GWESP, matrix, [-5.59, 1.88], steps=10**6, seed=1)
    matrix[ties.source, ties.target] = 1
    return matrix + matrix.T


@functools.cache
def scene(side):
    sweeps = 500 if side < 500 else 100
    truth = mf.lattice.simulate((side, side), 1.0, 3, method="swendsen_wang", sweeps=sweeps, seed=1)
    return truth, truth - 1 + np.random.default_rng(1).normal(0, 0.5, truth.shape)


def cpu_seconds(call):
    began = time.process_time()
    result = call()
    return result, time.process_time() - began


def les_miserables():
    import networkx

    return networkx.les_miserables_graph()


def as_networkx(matrix):
    import networkx

    return networkx.from_numpy_array(matrix, edge_attr=None)


def sweeping(method, title, q):
    def call(_):
        beta = np.log(1 + np.sqrt(q))
        return mf.lattice.simulate((256, 256), beta, q, method=method, sweeps=500, seed=1)

    def note(_, __, seconds):
        rate, peer = 256 * 256 * 500 / seconds / 1e6, BAYES_IMAGES[method, q]
        return f"{rate:,.0f} million updates a second: {rate / peer:.0f}x bayesImageS (recorded)"

    return Timing(f"500 {title} sweeps, 256 x 256, {q} labels", lambda: None, call, note)


def proposing(name, data, theta, recorded):
    def call(matrix):
        return mf.network.simulate(GWESP, matrix, theta, output="statistics", seed=1, **PROPOSALS)

    def note(matrix, _, seconds):
        peers = {f"{peer} (recorded)": rate for peer, rate in recorded.items()}
        if HAS_ERGMX:
            import ergmx

            run = functools.partial(ergmx.simulate, as_networkx(matrix), GWESP, theta, 2000)
            del peers["ergmx (recorded)"]
            peers["ergmx"] = (
                4 / cpu_seconds(lambda: run(output="stats", burnin=0, interval=2000))[1]
            )
        in_r = subprocess.run(
            [os.environ.get("ERGM_RSCRIPT", "Rscript"), "-e", R_PROPOSALS.format(GWESP, *theta)],
            input="\n".join(" ".join(map(str, row)) for row in matrix) + "\n",
            capture_output=True,
            text=True,
        )
        if in_r.returncode == 0:
            del peers["ergm (recorded)"]
            peers["ergm"] = 4 / float(in_r.stdout)
        ratios = (f"{4 / seconds / rate:.1f}x {peer}" for peer, rate in sorted(peers.items()))
        return f"{4 / seconds:.0f} million a second: {', '.join(ratios)}"

    return Timing(f"4 million graph proposals, {name}", data, call, note)


def stacked_ess(draws):
    """Of four chains in one matrix, whether they lie end to end or take turns."""
    layouts = draws.reshape(4, -1, 2), draws.reshape(-1, 4, 2).swapaxes(0, 1)
    return least_ess(
        mf.Chain(max(layouts, key=lambda chains: (np.diff(chains, axis=1) == 0).sum()))
    )


@dataclass(frozen=True)
class FlorentineRace(Race):
    def measure(self):
        peers = {"Bergm (recorded)": 22.0, "ergmx (recorded)": 209.0}
        if HAS_ERGMX:
            import ergmx

            settings = {"burn_in": 50, "aux_iters": 500, "main_iters": 3000, "gamma": 1.2}
            graph = as_networkx(self.data())
            fit, seconds = cpu_seconds(
                lambda: ergmx.bergm(graph, "edges + kstar(2)", seed=1, **settings)
            )
            del peers["ergmx (recorded)"]
            peers["ergmx"] = stacked_ess(np.asarray(fit.draws)) / seconds
        return super().measure() | {"peers": peers}


def segmenting(side, method, recorded="", **options):
    def call(data):
        fit = mf.hidden_potts(data[1], 3, method=method, seed=1, **options)
        return fit.labels, fit["beta"].mean()

    def note(data, result, _):
        return f"{(result[0] != data[0]).mean():.2%} misclassified, beta {result[1]:.3f}{recorded}"

    name = f"`hidden_potts`, {side:,} x {side:,}, {method}"
    return Timing(name, lambda: scene(side), call, note, memory=side > 500)


def how(_, fit, __):
    return f"{fit.info['method']}, {'exact' if fit.info['exact'] else 'approximate'}"


def potts(side, beta, q):
    return Timing(
        f"`potts`, {side} x {side}, {q} labels, beta {beta}",
        lambda: mf.lattice.simulate((side, side), beta, q, seed=1),
        lambda grid: mf.potts(grid, seed=1),
        how,
    )


BENCHMARKS = [
    FlorentineRace(
        "`ergm`, Florentine marriages, edges + 2-stars",
        florentine,
        lambda matrix, seed: mf.ergm("edges + kstar(2)", matrix, seed=seed),
        {},
        0,
    ),
    proposing("16 nodes", florentine, [-1.7, 0.1], {"ergmx": 3.6, "ergm": 2.4}),
    proposing("205 nodes", school, [-5.59, 1.88], {"ergmx": 4.0, "ergm": 3.2}),
    *(sweeping("gibbs", "Gibbs", q) for q in (2, 5)),
    *(sweeping("swendsen_wang", "Swendsen-Wang", q) for q in (2, 5)),
    Timing(
        "A perfect sample, 256 x 256, at the critical point",
        lambda: None,
        lambda _: mf.lattice.simulate((256, 256), np.log(1 + np.sqrt(2)), seed=1),
    ),
    Timing(
        "log Z by recursion, 16 x 16",
        lambda: None,
        lambda _: mf.lattice.log_normalizer((16, 16), 0.88),
        lambda _, __, seconds: f"{0.213 / seconds:.0f}x GiRaF (recorded)",
    ),
    potts(10, 0.5, 2),
    potts(40, 0.5, 2),
    potts(256, 1.0, 3),
    Timing(
        "`autologistic`, 40 x 40, 3 coefficients",
        lambda: mf.datasets.load("hopkins"),
        lambda data: mf.autologistic("present ~ row + col", data, row="row", col="col", seed=1),
        how,
    ),
    segmenting(128, "mcmc", "; bayesImageS is recorded at 9 s, or 72 s by exchange"),
    segmenting(128, "vb"),
    segmenting(1024, "vb"),
    Timing("`ergm`, 205 nodes, edges + gwesp", school, lambda a: mf.ergm(GWESP, a, seed=1), how),
    Timing(
        "`ergm`, Les Misérables, edges + gwesp",
        les_miserables,
        lambda g: mf.ergm(GWESP, g, seed=1),
        how,
    ),
]
