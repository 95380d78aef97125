"""Write data/coda/: files from JAGS and from `to_coda`, and what R's coda reads from each set."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import mcmcfit as mf

FOLDER = Path(__file__).parent / "data" / "coda"

MODEL = """model {
  tiny ~ dnorm(0, 1e12)
  count ~ dpois(3)
  for (i in 1:2) { for (j in 1:2) { b[i, j] ~ dnorm(1e6 * (i - j), 1) } }
}"""
COMMANDS = """model in model.bug
compile, nchains(2)
initialize
update 100
monitor tiny, thin(5)
monitor b, thin(5)
monitor count, thin(5)
update 60
coda *, stem("{stem}")
exit
"""
R_SCRIPT = """
for (k in 1:2) {
  run <- coda::read.coda(sprintf("%schain%d.txt", STEM, k), paste0(STEM, "index.txt"), quiet = TRUE)
  cat(colnames(run), sep = "\\t"); cat("\\n")
  cat(coda::mcpar(run), sprintf("%.17g", t(run)), "\\n")
}
"""


def awkward_fit():
    names = ["theta[Stevens, 1]", "I(a / b)", 'Q("a b")', "O'Connor", "#1", "âge", "a\\b c", "x"]
    draws = np.random.RandomState(0).normal(size=(2, 6, 8)) * np.logspace(-200, 200, 8)
    draws[0, :3, 7] = np.nan, np.inf, -np.inf
    return mf.Chain(draws, names, range(11, 23, 2))


def read_by_r(stem):
    command = ["Rscript", "-"]
    script = f'STEM <- "{stem}"{R_SCRIPT}'
    lines = subprocess.check_output(command, input=script, cwd=FOLDER, text=True).splitlines()
    numbers = [[float(v.replace("NA", "nan")) for v in line.split()] for line in lines[1::2]]
    return {
        "names": lines[0].split("\t"),
        "start, end, thin": numbers[0][:3],
        "draws": [chain[3:] for chain in numbers],
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        Path(work, "model.bug").write_text(MODEL)
        Path(work, "run.cmd").write_text(COMMANDS.format(stem=FOLDER.resolve() / "CODA"))
        subprocess.run(["jags", "run.cmd"], cwd=work, check=True, stdout=subprocess.DEVNULL)
    awkward_fit().to_coda(FOLDER / "ours")
    read = {stem: read_by_r(stem) for stem in ("CODA", "ours")}
    (FOLDER / "read_by_r.json").write_text(json.dumps(read) + "\n")
