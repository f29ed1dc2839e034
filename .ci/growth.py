#!/usr/bin/env python3
"""Checks that CPU time grows about as fast as the input does, along each axis that check-growth can generate.

Ten times the input takes ten times the CPU if growth is linear, and a hundred times if it is quadratic. The bound lies
far enough from both that one measurement decides, so nothing is tried again.
"""

import argparse
import resource
import runpy
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from subprocess import DEVNULL, PIPE

FACTOR = 10
BOUND = 30
SMALL_SIZE = 400
# These axes cannot reach ten times that: a chain holds at most 500 filters, and each step waits for Envoy.
SMALL_SIZES = {"root_filters": 45, "plugins": 45, "steps": 30}
# The small input is run again and again for this long, so that its mean is as steady as the large input's time.
LEAST_SECONDS = 0.6
# For these, 1 is an answer about the input and no failure.
GIVE_VERDICTS = ("lint", "diff")


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_seconds(binary: str, words: list[str], file: Path) -> float:
    command = [binary, words[0], str(file), *words[1:]]
    before = cpu_of_children()
    done = subprocess.run(command, stdout=DEVNULL, stderr=PIPE, text=True, timeout=300, check=False)
    if done.returncode not in ((0, 1) if words[0] in GIVE_VERDICTS else (0,)):
        sys.exit(f"{' '.join(command)} exited {done.returncode}:\n{done.stderr[-2000:]}")
    return cpu_of_children() - before


def repeat(binary: str, words: list[str], file: Path, seconds: float) -> list[float]:
    times: list[float] = []
    while sum(times) < seconds:
        times.append(cpu_seconds(binary, words, file))
    return times


def measure(binary: str, words: list[str], small: Path, large: Path) -> tuple[float, float]:
    """The small runs lie on both sides of the large one, so that a machine that speeds up or slows down moves both."""
    before = repeat(binary, words, small, LEAST_SECONDS / 2)
    of_large = repeat(binary, words, large, LEAST_SECONDS)
    after = repeat(binary, words, small, LEAST_SECONDS / 2)
    return statistics.mean(before + after), statistics.mean(of_large)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("generator", help="the path of check-growth")
    parser.add_argument("-k", default="", help="only the axes whose name contains this")
    options = parser.parse_args()
    generator = runpy.run_path(options.generator)
    verdicts = []
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small.yaml"), Path(scratch, "large.yaml")
        for axis, (resources, flags, _) in generator["AXES"].items():
            if options.k not in axis:
                continue
            size = SMALL_SIZES.get(axis, SMALL_SIZE)
            small.write_text(generator["to_yaml"](resources(size)))
            large.write_text(generator["to_yaml"](resources(size * FACTOR)))
            for name, words in generator["commands"](axis, flags).items():
                of_small, of_large = measure(options.binary, words, small, large)
                ratio = of_large / of_small
                verdicts.append(ratio <= BOUND)
                figures = f"{size} take {of_small:.3f} s, {size * FACTOR} take {of_large:.2f} s: {ratio:.1f} times"
                print("ok  " if verdicts[-1] else "SLOW", f"{axis} {name}: {figures}", flush=True)
    print(f"{sum(verdicts)} grow by at most {BOUND} times, {verdicts.count(False)} by more")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
