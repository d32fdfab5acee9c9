"""Prints the median and the range of each measurement."""

import argparse
import os
from collections.abc import Callable, Iterator
from functools import partial

from rig.tools import earshot_binary

from . import pairs
from .figure import Figure
from .guests import guests
from .mesh import idle_mesh
from .page import page
from .service import service

MEASUREMENTS: dict[str, Callable[[], Iterator[Figure]]] = {
    "find": pairs.find,
    "first-message": pairs.first_message,
    "idle": pairs.idle,
    "cut": pairs.cut,
    "clean-exit": pairs.clean_exit,
    "pulled-cable": pairs.pulled_cable,
    "mesh-32": partial(idle_mesh, 32),
    "mesh-64": partial(idle_mesh, 64),
    "page": page,
    "service": service,
    "guests": guests,
}


def main() -> None:
    known = ", ".join(MEASUREMENTS)
    parser = argparse.ArgumentParser(prog="scripts/measure", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{known} (default: all)")
    names = parser.parse_args().names or list(MEASUREMENTS)
    for name in names:
        if name not in MEASUREMENTS:
            parser.error(f'there is no measurement "{name}". There are: {known}.')
    cores = len(os.sched_getaffinity(0))
    print(f"{earshot_binary()} on {cores} cores, load {os.getloadavg()[0]:.1f}: median, then range")
    for name in names:
        for figure in MEASUREMENTS[name]():
            print(figure)


if __name__ == "__main__":
    main()
