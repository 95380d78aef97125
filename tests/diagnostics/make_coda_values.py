"""Write coda.json: what R's coda and mcmc packages give for `draws()`."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
# Each case is the number of draws, the first iteration and the thinning.
CASES = {"plain": (4000, 1, 1), "thinned": (3851, 1003, 3), "short": (57, 1, 1)}

R_SCRIPT = """
library(coda)
x <- array(readBin("draws.bin", "double", 1e6), c(5, 4000, 3))
put <- function(name, values) cat(name, sprintf("%.17g", values), "\n")
each <- function(f) aperm(simplify2array(lapply(runs, function(run) as.matrix(f(run)))), c(2, 3, 1))
runs <- mcmc.list(lapply(1:3, function(c) mcmc(t(x[, 1:N, c]), start = START, thin = THIN)))
put("summary", t(with(summary(runs), cbind(statistics, quantiles))))
put("effective_size", effectiveSize(runs))
put("spectrum0_ar", each(function(run) spectrum0.ar(run)$spec))
put("gelman_diag", t(gelman.diag(runs)$psrf))
put("gelman_options", t(gelman.diag(runs, 0.8, transform = TRUE, autoburnin = FALSE)$psrf))
put("multivariate", gelman.diag(runs[, 1:3])$mpsrf)
put("geweke_diag", each(function(run) geweke.diag(run)$z))
put("geweke_options", each(function(run) geweke.diag(run, 0.25, 0.3)$z))
put("heidel_diag", each(function(run) unclass(heidel.diag(run))))
if (N > 3746) {
  put("raftery_diag", each(function(run) raftery.diag(run)$resmatrix))
  put("raftery_options", each(function(run) raftery.diag(run, 0.6, 0.02, 0.9, 0.01)$resmatrix))
}
put("hpd_by_chain", each(function(run) HPDinterval(run, 0.9)))
put("hpd_interval", t(HPDinterval(mcmc(as.matrix(runs)))))
put("batch_se", batchSE(runs, 13))
put("autocorr", t(autocorr.diag(runs, c(0, 1, 5, 10))))
put("autocorr_cross", aperm(Reduce(`+`, autocorr(runs, c(1, 5))) / 3))
put("crosscorr", crosscorr(runs))
put("rejection_rate", rejectionRate(runs))
sums <- function(y) unlist(mcmc::initseq(y)[c("gamma0", "var.pos", "var.dec", "var.con")])
put("initial_sequence", each(function(run) t(apply(run, 2, sums))))
"""


def draws():
    """Three chains: independent, slow, settling, a share that sticks, and a positive cycle."""
    rng = np.random.RandomState(1)  # NumPy keeps this generator's stream as it is
    x, stays = rng.normal(size=(3, 4000, 5)), rng.uniform(size=(3, 4000)) < 0.6
    x[:, :, 2] += 0.5 * x[:, :, 0] + np.outer([0, 1.5, 4], np.exp(-np.arange(4000) / 250))
    for t in range(2, 4000):
        x[:, t, 1] += 0.97 * x[:, t - 1, 1]
        x[:, t, 3] = np.where(stays[:, t], x[:, t - 1, 3], x[:, t, 3])
        x[:, t, 4] += 0.9 * x[:, t - 1, 4] - 0.5 * x[:, t - 2, 4]
    x[:, :, 3], x[:, :, 4] = 1 / (1 + np.exp(x[:, :, 3])), np.exp(x[:, :, 4] / 2)
    return x


def from_r(length, start, thin):
    with tempfile.TemporaryDirectory() as folder:
        draws().tofile(Path(folder, "draws.bin"))
        Path(folder, "run.R").write_text(
            f"N <- {length}; START <- {start}; THIN <- {thin}{R_SCRIPT}"
        )
        text = subprocess.check_output(["Rscript", "run.R"], cwd=folder, text=True)
    rows = map(str.split, text.splitlines())
    return {name: [None if v == "NA" else float(v) for v in values] for name, *values in rows}


if __name__ == "__main__":
    values = {case: from_r(*numbers) for case, numbers in CASES.items()}
    (HERE / "coda.json").write_text(json.dumps(values).replace("], ", "],\n") + "\n")
