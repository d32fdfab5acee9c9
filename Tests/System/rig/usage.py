"""What a process costs, according to /proc."""

import contextlib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Usage:
    resident_bytes: int
    peak_resident_bytes: int
    descriptors: int
    threads: int
    context_switches: int  # Of the living threads. An idle process adds one each time it wakes.


def read_usage(pid: int) -> Usage:
    folder = Path(f"/proc/{pid}")
    status = _read_numbers(folder / "status")
    switches = 0
    for thread in (folder / "task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # It ended meanwhile.
            numbers = _read_numbers(thread / "status")
            switches += numbers["voluntary_ctxt_switches"] + numbers["nonvoluntary_ctxt_switches"]
    return Usage(
        resident_bytes=status["VmRSS"] * 1024,
        peak_resident_bytes=status["VmHWM"] * 1024,
        descriptors=len(list((folder / "fd").iterdir())),
        threads=status["Threads"],
        context_switches=switches,
    )


def _read_numbers(status_file: Path) -> dict[str, int]:
    rows = (line.split() for line in status_file.read_text(errors="replace").splitlines())
    return {row[0].rstrip(":"): int(row[1]) for row in rows if len(row) > 1 and row[1].isdigit()}
