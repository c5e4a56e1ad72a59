"""Do the listening edition's verdicts depend on which triads were drawn?

`python -m benchmarks.resample` builds the edition on another sample, and prints the verdicts that differ
from the recorded ones. It fails if a verdict is reversed.
"""

import argparse
import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from musicrepro.chapters import CHAPTERS, get_claims
from musicrepro.datasets import cyberlioz
from musicrepro.datasets.editions import EDITIONS
from musicrepro.report.record import Record, Verdict
from musicrepro.report.sources import get_record_path

SEED_VARIABLE = "MUSICREPRO_SAMPLE_SEED"  # Passes the seed to the build's kernels.
LISTENING = EDITIONS["listening"]
RESAMPLED_EDITION = replace(
    LISTENING,
    name="listening-resampled",
    similarity_source=replace(
        LISTENING.similarity_source, read=partial(cyberlioz.read, seed=int(os.environ.get(SEED_VARIABLE, 1)))
    ),
)


def build_record(seed: int) -> Record:
    """Run the chapters that judge claims."""
    output_directory = Path("_build", f"{RESAMPLED_EDITION.name}-{seed}")
    root = Path(__file__).parents[1]
    command = ["build", "--edition", "benchmarks.resample:RESAMPLED_EDITION", "--out", str(output_directory)]
    command += [
        f"--chapter={name}" for name in CHAPTERS if get_claims(name) and CHAPTERS[name].input != "ratings"
    ]
    path = os.pathsep.join(filter(None, [str(root), os.environ.get("PYTHONPATH")]))
    program = [sys.executable, "-c", "from musicrepro.cli import app; app()"]
    subprocess.run(
        [*program, *command], env=os.environ | {SEED_VARIABLE: str(seed), "PYTHONPATH": path}, check=True
    )
    return Record.read(output_directory / "numbers.json")


def _format_verdict(verdict: Verdict) -> str:
    return "; ".join(filter(None, [verdict.word, verdict.note, "borderline" if verdict.borderline else ""]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="the edition itself uses 0")
    parser.add_argument("--against", type=Path, default=get_record_path("listening"), help="a numbers.json")
    options = parser.parse_args()
    recorded = Record.read(options.against).verdicts
    resampled = build_record(options.seed).verdicts
    judged_keys = [key for key in resampled if recorded[key].word not in ("not testable", "description")]
    differing_keys = [key for key in judged_keys if recorded[key].word != resampled[key].word]
    for key in differing_keys:
        print(f"{key}: {_format_verdict(recorded[key])} -> {_format_verdict(resampled[key])}")
    reversed_keys = [
        key for key in differing_keys if "inconclusive" not in (recorded[key].word, resampled[key].word)
    ]
    print(
        f"Of {len(judged_keys)} verdicts, {len(differing_keys)} differ and {len(reversed_keys)} are reversed."
    )
    sys.exit(bool(reversed_keys))
