"""Time every public function and method on fresh random inputs; report.py then writes the tables.

    python benchmarks/sweep.py                 everything
    python benchmarks/sweep.py FAMILY[:TEXT]   one file of sweeps/, or its rows that hold TEXT

A family has a list of SUBJECTS. The figures of a run with no options are kept in results/sweeps/.
"""

import argparse
import importlib
import json
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
FAMILIES = sorted(path.stem for path in HERE.glob("sweeps/*.py"))


def line(name: str, figures: dict[str, Any]) -> str:
    """A call's time, then its slowest methods and those that refused."""
    methods = figures["methods"]
    ran = sorted((method for method in methods if methods[method]), key=methods.get, reverse=True)
    slowest = ", ".join(f"{method} {methods[method]:.2g}" for method in ran[:5])
    refused = ", ".join(method for method in methods if methods[method] is None)
    verdict = " UNCONVERGED" * (figures["converged"] is False)
    return f"{name}, {figures['shape']}: {figures['seconds']:.3g} s{verdict} | {slowest}" + (
        f" | refused: {refused}" * bool(refused)
    )


def sweep(family: str, text: str, options: argparse.Namespace, keep: bool) -> None:
    subjects = importlib.import_module(f"sweeps.{family}").SUBJECTS
    path = HERE / "results" / "sweeps" / f"{family}.json"
    rows = json.loads(path.read_text()) if path.exists() else {}
    for subject in subjects:
        if text not in subject.name:
            continue
        rows[subject.name] = []
        for size in options.sizes or subject.sizes:
            rows[subject.name].append(subject.measure(size, options.seed, options.methods))
            print(line(subject.name, rows[subject.name][-1]), flush=True)
        if keep:
            current = {each.name: rows[each.name] for each in subjects if each.name in rows}
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(current, indent=1) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("choices", nargs="*", default=FAMILIES)
    parser.add_argument("--seed", type=int, default=0, help="of the data")
    parser.add_argument("--sizes", type=int, nargs="+", help="in place of the usual three")
    parser.add_argument("--methods", default="", help="only those whose names hold this")
    options = parser.parse_args()
    usual = not (options.seed or options.sizes or options.methods)
    for choice in options.choices:
        sweep(*choice.partition(":")[::2], options, keep=usual)
