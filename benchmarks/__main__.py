"""Run benchmarks, on an idle Linux machine: `make bench ARGS="threads top-k"`."""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks import builds, resources, solvers

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "names",
    nargs="*",
    choices=[*resources.SUITES, "solvers", *(f"build-{name}" for name in builds.COMMANDS)],
    metavar="NAME",
    help=f"any of %(choices)s (default: {' '.join(resources.DEFAULT_SUITES)})",
)
parser.add_argument(
    "--beside", type=Path, help="the Python of an environment with another musicrepro version"
)
parser.add_argument(
    "--scale", type=float, default=1.0, help="multiplies input sizes, except those of the editions"
)
options = parser.parse_args()
baseline_python = options.beside and options.beside.absolute()
for name in options.names or resources.DEFAULT_SUITES:
    if name in resources.SUITES:
        rows = resources.measure_suite(name, options.scale, baseline_python)
    elif name == "solvers":
        rows = solvers.compare_solvers(options.scale)
    else:
        rows = builds.measure_build(name.removeprefix("build-"), options.scale, baseline_python)
    print(
        name,
        pd.DataFrame(rows).to_string(index=False, float_format="{:.3f}".format),
        "",
        sep="\n",
        flush=True,
    )
