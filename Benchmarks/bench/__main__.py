"""Measures Earshot beside its peers and the machine's limits, in turns, on namespace hosts.

It installs the peers (apt-get, pip and micromamba), and writes a few gigabytes to TMPDIR. The works
limited-N and lossy-N send a file at N Mbit/s; more-files, more-bytes and more-members take ten
times as many.
The exit status is 1 if a row could not be run or something arrived wrong. Speed does not affect it.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from rig import Rig, RigError, WaitError

from . import earlier, files, groups, links, mesh, updates, with_localsend
from .chart import as_svg
from .machine import this_machine
from .model import FULL, QUICK, SMOKE, Row, Sizes
from .record import as_json
from .results import Result, judge, take_samples
from .stage import Stage
from .text import describe, summarize

WORKS: dict[str, Callable[[Stage], Row]] = {
    "round-trip": links.round_trip,
    "messages": links.messages,
    "binary": links.binary_messages,
    "stream": links.stream,
    "relayed-stream": groups.relayed_stream,
    "frames-clean": partial(groups.frames, is_rough=False),
    "frames-rough": partial(groups.frames, is_rough=True),
    "clock": groups.clock,
    "large-file": files.large_file,
    "large-file-in-memory": files.large_file_in_memory,
    "small-files": files.small_files,
    "tiny-file": files.tiny_file,
    "localsend-large": with_localsend.large_file,
    "localsend-small": with_localsend.small_files,
    "update-bytes": updates.changed_file,
    "update-files": updates.unchanged_files,
    "resume": updates.resumed_file,
    "limited-1000": partial(files.limited, 1000, 0),
    "limited-100": partial(files.limited, 100, 0),
    "lossy-1000": partial(files.limited, 1000, 1),
    "lossy-100": partial(files.limited, 100, 1),
    "loaded-ping": links.loaded_ping,
    "multipeer-round-trip": links.multipeer_round_trip,
    "multipeer-messages": links.multipeer_messages,
    "more-files": files.more_files,
    "more-bytes": files.more_bytes,
    "more-members": mesh.more_members,
    "mesh": mesh.mesh,
}

_NOT_IN_EVERY_REVISION = (
    "localsend-large",
    "localsend-small",
    "update-bytes",
    "update-files",
    "resume",
    "binary",
    "relayed-stream",
    "frames-clean",
    "frames-rough",
    "clock",
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add, add_mode = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    mode = partial(add_mode, dest="sizes", action="store_const", default=FULL)
    mode("--quick", const=QUICK, help="small sizes and few runs: only indicative")
    mode("--smoke", const=SMOKE, help="tiny sizes and the debug build: only checks that it runs")
    add("--json", type=Path, metavar="FILE", help="write every sample, and the hardware")
    add("--chart", type=Path, metavar="FILE", help="draw an SVG chart")
    add("--runs", type=int, metavar="N", help=f"for each contender (default: {FULL.runs})")
    add("--against", metavar="REVISION", help="build that revision, and run it in turns with this")
    add("--check-arguments", action="store_true", help=argparse.SUPPRESS)
    known = ", ".join(WORKS)
    add("works", nargs="*", metavar="WORK", help=f"{known}; lossy for both (default: all)")
    arguments = parser.parse_intermixed_args()

    if arguments.runs is not None:
        if arguments.runs < 1:
            parser.error("--runs must be at least 1.")
        arguments.sizes = replace(arguments.sizes, runs=arguments.runs)
    for path in filter(None, (arguments.json, arguments.chart)):
        if path.is_dir() or not path.parent.is_dir():
            parser.error(f"cannot write a file at {path}.")
    for word in arguments.works:
        if not _named_by([word]):
            parser.error(f'there is no work "{word}". There are: {known}.')
    arguments.works = _named_by(arguments.works) or list(WORKS)
    return arguments


def run(name: str, sizes: Sizes, revision: str | None) -> Result:
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, Rig() as rig:
        row = WORKS[name](Stage(rig, Path(folder), sizes))
        if revision and name not in _NOT_IN_EVERY_REVISION:
            row = earlier.beside(revision, row)
        series = take_samples(row, sizes.runs)
    goals = [*row.goals, *(earlier.goals_against(revision, series) if revision else [])]
    verdicts = [judge(goal, series) for goal in goals]
    return Result(name, row, series, verdicts, time.monotonic() - began)


def main() -> int:
    arguments = parse_arguments()
    if arguments.check_arguments:
        return 0
    sizes, machine = arguments.sizes, this_machine()
    is_indicative = sizes.runs < FULL.runs or replace(sizes, runs=FULL.runs) != FULL
    method = f"Medians of {sizes.runs} in turns, between network namespaces on one machine."
    if is_indicative:
        method += " Only indicative: this is less than a full run."
    print(f"{machine.summary}; load {machine.load_at_start}\n{method}")
    print("In brackets: the least and the greatest of the runs. Goals are this project's own.\n")

    results, failures = [], {}
    for name in arguments.works:
        try:
            results.append(run(name, sizes, arguments.against))
        except (RigError, WaitError) as error:
            failures[name] = str(error).partition("\n")[0]
            print(f"{name} FAILED: {error}\n", file=sys.stderr)
        else:
            print(f"{name} ran" if sizes is SMOKE else f"{describe(results[-1])}\n")
    if sizes is not SMOKE:
        print(summarize(results))
    if failures:
        print(f"Failed: {', '.join(failures)}.", file=sys.stderr)

    if arguments.json:
        arguments.json.write_text(as_json(machine, results, failures, is_indicative=is_indicative))
    if arguments.chart:
        arguments.chart.write_text(
            as_svg(results, [f"{method} Lines span the runs.", f"{machine.summary}."])
        )
    return 1 if failures else 0


def _named_by(words: list[str]) -> list[str]:
    return [name for name in WORKS if name in words or name.partition("-")[0] in words]


if __name__ == "__main__":
    sys.exit(main())
