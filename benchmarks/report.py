"""Write the measured parts of docs/performance.md and docs/timings.md from results/."""

import json
import platform
import re
import subprocess
from decimal import Decimal
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt

import mcmcfit as mf

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
MARK = "<!-- benchmarks/report.py writes the rest of this page. -->"
R_VERSIONS = """
names <- intersect(c("MCMCpack", "coda", "bayesm", "rjags"), rownames(installed.packages()))
versions <- sapply(names, function(name) format(packageVersion(name)))
cat(paste("R", getRversion()), paste(names, versions), sep=", ")
"""


def machine() -> str:
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    info = mf.regress("Fertility ~ Education", mf.datasets.load("swiss")).info
    ours = ", ".join(f"{name} {version}" for name, version in info["versions"].items())
    peers = subprocess.check_output(["Rscript", "-e", R_VERSIONS], text=True)
    return (
        f"{cpu['model name']} (family {cpu['cpu family']}), {int(cpu['processor']) + 1} cores, "
        f"{info['instruction_set']} kernels, {platform.system()}. "
        f"Python {platform.python_version()}, {ours}; {peers}."
    )


def figure(value: float, digits: int = 3) -> str:
    """To that many significant digits, without an exponent."""
    return f"{Decimal(f'{value:.{digits}g}'):,f}"


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def chart(ratios: dict[str, float]) -> None:
    names = sorted(ratios, key=ratios.__getitem__)
    fig, ax = plt.subplots(figsize=(8, 0.8 + 0.2 * len(names)), layout="constrained")
    ax.barh([name.replace("`", "") for name in names], [ratios[n] for n in names], color="#0072B2")
    ax.set(xscale="log", xlim=(1, None), xlabel="Effective draws a second over the fastest peer's")
    ax.xaxis.set_major_formatter("{x:,.0f}x")
    ax.tick_params(labelsize=8)
    ax.margins(y=0.01)
    ax.grid(axis="x", alpha=0.3)
    fig.savefig(DOCS / "images" / "speed.png", dpi=100)


def sweep_tables() -> list[str]:
    """A row for each function, then one for each method with the result on which it is slowest."""
    functions, methods = [], {}
    for path in sorted(HERE.glob("results/sweeps/*.json")):
        for name, runs in json.loads(path.read_text()).items():
            function, comma, rest = name.partition(",")
            shown = f"`{function}`{comma}{rest}"
            cells = [figure(run["seconds"], 2) + "†" * (run["converged"] is False) for run in runs]
            words = zip(*(run["shape"].split() for run in runs), strict=True)
            shapes = " ".join(" / ".join(dict.fromkeys(word)) for word in words)
            functions.append([shown, shapes, *cells])
            for method in runs[0]["methods"]:
                times = [run["methods"][method] for run in runs]
                if max(filter(None, times), default=0) > 0.01:
                    methods.setdefault(method, {})[shown] = times
    rows = []
    for method, results in sorted(methods.items()):
        slowest = max(results, key=lambda name: max(filter(None, results[name])))
        cells = ["refused" if time is None else figure(time, 2) for time in results[slowest]]
        rows.append([f"`{method}`", slowest, *cells])
    sizes = ["Small, s", "Large, s", "Largest, s"]
    return [
        "## Every function",
        table(["Function", "Sizes", *sizes], functions),
        "## Every method, on the result where it is slowest",
        "Methods that never took a hundredth of a second are left out.",
        table(["Method", "Of", *sizes], rows),
    ]


def rewrite(name: str, parts: list[str]) -> None:
    page = DOCS / name
    page.write_text("\n\n".join([page.read_text().partition(MARK)[0] + MARK, *parts]) + "\n")


def write() -> None:
    races, ratios, timings = [], {}, []
    for path in sorted(HERE.glob("results/*.json")):
        suite, rows = json.loads(path.read_text()), []
        for name, row in suite["rows"].items():
            if "peers" in row:
                peer, rate = max(row["peers"].items(), key=lambda item: item[1])
                ratios[name] = row["ours"] / rate
                shown = figure(row["ours"]), f"{peer} {figure(rate)}", f"{figure(ratios[name])}x"
                races.append([name, *shown])
            else:
                memory = figure(row["bytes"] / 1e6) if "bytes" in row else ""
                rows.append([name, figure(row["seconds"]), memory, row.get("note", "")])
        if rows:
            timings += [f"### {suite['title']}", table(["Call", "Seconds", "Peak MB", ""], rows)]
    chart(ratios)
    parts = [
        f"Measured on: {machine()}",
        "## Against the peers",
        f"The geometric mean of the {len(ratios)} ratios is "
        f"**{figure(geometric_mean(ratios.values()))}x**.",
        "![Each case's ratio to the fastest peer](images/speed.png)",
        table(["Case", "mcmcfit", "Fastest peer", "Ratio"], races),
    ]
    rewrite("performance.md", parts)
    rewrite("timings.md", [*sweep_tables(), "## Particular cases", *timings])


if __name__ == "__main__":
    write()
