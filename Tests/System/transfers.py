"""Making, sending and comparing files, shared by the tests and the measurements."""

import os
import subprocess
from pathlib import Path
from typing import TypeVar

from rig import Event, Host, Process
from rig.process import DEFAULT_TIMEOUT
from steps import start

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
IS_FULL_SIZE = os.environ.get("EARSHOT_FULL_SIZE") == "1"
PARTIAL_PREFIX = ".earshot-partial-"

Value = TypeVar("Value")


def scaled(usual: Value, *, full: Value) -> Value:
    return full if IS_FULL_SIZE else usual


TRANSFER_TIMEOUT = scaled(4 * DEFAULT_TIMEOUT, full=3600.0)


def make_file(path: Path, size: int) -> Path:
    """Random throughout, so that a piece in the wrong place cannot pass for the right one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for offset in range(0, size, MIB):
            file.write(os.urandom(min(MIB, size - offset)))
    return path


def make_folder(path: Path, *, files: int, size: int) -> Path:
    """Files of one size, a hundred to a subfolder."""
    for number in range(files):
        make_file(path / f"part{number // 100}" / f"file{number}", size)
    return path


def receive(host: Host, inbox: Path, *arguments: str | Path) -> Process:
    """A receiver that takes anyone's files."""
    return start(host, "receive", "--accept", "all", "--to", inbox, *arguments)


def send(host: Host, receiver: Host, *paths: Path) -> Process:
    return host.earshot("send", receiver.name, *paths, "--json")


def wait_for_progress(process: Process, at_least: int = 1) -> Event:
    """Returns once that many bytes have moved, and fails if that is all of them."""
    while (event := process.wait_for_event("progress"))["bytes"] < at_least:
        pass
    latest = process.events("progress")[-1]
    assert latest["bytes"] < latest["total"], "The transfer was over too soon. Limit the rate."
    return event


def wait_until_sent(sender: Process) -> Event:
    sender.wait_for_exit(0, timeout=TRANSFER_TIMEOUT)
    (sent,) = sender.events("sent")
    return sent


def differences(source: Path, copy: Path) -> list[str]:
    """What diff reports, a line for each entry."""
    result = subprocess.run(
        ["diff", "--recursive", "--no-dereference", "--brief", source, copy],
        capture_output=True,
        env={**os.environ, "LC_ALL": "C"},
    )
    return sorted(os.fsdecode(line) for line in (result.stdout + result.stderr).splitlines())


def names(folder: Path) -> list[str]:
    """Everything in a folder, partial data too."""
    return sorted(entry.name for entry in folder.iterdir())


def final_names(folder: Path) -> list[str]:
    return [name for name in names(folder) if not name.startswith(PARTIAL_PREFIX)]
