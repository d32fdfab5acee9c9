"""Starts a program with its standard streams on pipes, or on a pseudo-terminal."""

import fcntl
import os
import struct
import subprocess
import termios
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .tools import find_tool

_ROWS, _COLUMNS = 24, 100


@dataclass(frozen=True)
class Wiring:
    """A running program and our ends of its streams. A terminal has no separate stderr."""

    child: subprocess.Popen[bytes]
    stdin: int
    stdout: int
    stderr: int | None


def on_pipes(command: list[str], folder: Path, environment: Mapping[str, str]) -> Wiring:
    its_stdin, stdin = os.pipe()
    stdout, its_stdout = os.pipe()
    stderr, its_stderr = os.pipe()
    try:
        child = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=its_stdin,
            stdout=its_stdout,
            stderr=its_stderr,
            start_new_session=True,  # So it cannot prompt on the terminal that runs the tests.
        )
    finally:
        for descriptor in (its_stdin, its_stdout, its_stderr):
            os.close(descriptor)
    return Wiring(child, stdin, stdout, stderr)


def on_terminal(command: list[str], folder: Path, environment: Mapping[str, str]) -> Wiring:
    ours, its = os.openpty()
    try:
        fcntl.ioctl(its, termios.TIOCSWINSZ, struct.pack("4H", _ROWS, _COLUMNS, 0, 0))
        child = subprocess.Popen(
            [find_tool("setsid"), "--ctty", *command],
            cwd=folder,
            env=environment,
            stdin=its,
            stdout=its,
            stderr=its,
        )
    finally:
        os.close(its)
    return Wiring(child, stdin=os.dup(ours), stdout=ours, stderr=None)
