"""A program running on a host: talk to it, wait for it, signal it."""

import os
import select
import signal
import time
from collections.abc import Callable
from typing import TypeVar

from .errors import RigError, WaitError
from .events import Event
from .output import Output
from .usage import Usage, read_usage
from .wiring import Wiring

# Generous, since a wait ends as soon as it is met, or the program exits.
DEFAULT_TIMEOUT = 30.0
_TRANSCRIPT_BYTES_PER_STREAM = 1 << 20
_END_OF_TERMINAL_INPUT = b"\x04"

Found = TypeVar("Found")


class Process:
    def __init__(self, label: str, wiring: Wiring, events_on_stderr: bool) -> None:
        self.label = _printable(os.fsencode(label))
        self.pid = wiring.child.pid
        self.start_time = time.monotonic()
        self._child = wiring.child
        self._is_on_terminal = wiring.stderr is None
        self._stdin: int | None = wiring.stdin
        os.set_blocking(wiring.stdin, False)
        self._output = Output(wiring, events_on_stderr)

    @property
    def stdout_bytes(self) -> bytes:
        with self._output.changed:
            return bytes(self._output.stdout)

    @property
    def stdout(self) -> str:
        """On a terminal, this is all that was shown: errors and echoed input too."""
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        with self._output.changed:
            return self._output.stderr.decode(errors="replace")

    @property
    def is_running(self) -> bool:
        return self._output.status is None

    def events(self, name: str | None = None, /, **fields: object) -> list[Event]:
        """All matching events so far, whether waited for or not."""
        with self._output.changed:
            events = self._output.log.events
            return [event for event in events if event.matches(name or event.name, fields)]

    def usage(self) -> Usage:
        if not self.is_running:
            raise self._failure("It has exited, so it has no usage")
        return read_usage(self.pid)

    def write(self, data: str | bytes, *, timeout: float = DEFAULT_TIMEOUT) -> None:
        if self._stdin is None:
            raise RigError(f"The input of {self.label} is closed.")
        unwritten = memoryview(data.encode() if isinstance(data, str) else data)
        deadline = time.monotonic() + timeout
        room = select.poll()
        room.register(self._stdin, select.POLLOUT)
        while unwritten:
            if not room.poll(max(0, deadline - time.monotonic()) * 1000):
                raise self._failure(f"It did not read its input within {timeout} s")
            try:
                unwritten = unwritten[os.write(self._stdin, unwritten) :]
            except OSError as error:
                raise self._failure(f"It takes no more input ({error.strerror})") from None

    def write_line(self, line: str) -> None:
        self.write(line + "\n")

    def close_input(self) -> None:
        """Closes the pipe or, on a terminal, types Ctrl-D."""
        if self._is_on_terminal:
            self.write(_END_OF_TERMINAL_INPUT)
        else:
            self._close_stdin()

    def wait_for_event(
        self, name: str, /, *, timeout: float = DEFAULT_TIMEOUT, **fields: object
    ) -> Event:
        """The oldest event with these fields that no earlier wait has returned.

        A nested object needs only the fields given, as in `peer={"name": "alice"}`.
        """
        wanted = f"the event {name!r}" + (f" with {fields}" if fields else "")
        return self._wait_for(wanted, lambda: self._output.log.take(name, fields), timeout)

    def wait_for_text(self, text: str, *, count: int = 1, timeout: float = DEFAULT_TIMEOUT) -> None:
        """Waits until the text has appeared `count` times since the start, on either stream."""
        encoded = text.encode()

        def has_appeared() -> bool | None:
            seen = self._output.stdout.count(encoded) + self._output.stderr.count(encoded)
            return True if seen >= count else None

        self._wait_for(f"the text {text!r} ({count} in all)", has_appeared, timeout)

    def wait_for_exit(
        self, expected: int | None = None, *, timeout: float = DEFAULT_TIMEOUT
    ) -> int:
        """Returns the exit status, which is -N after signal N."""
        status = self._wait_for("its exit", lambda: self._output.status, timeout)
        if expected is not None and status != expected:
            raise self._failure(f"It exited with status {status}, not {expected}")
        return status

    def send_signal(self, number: int) -> None:
        self._child.send_signal(number)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)
        self.wait_for_exit()

    def freeze(self) -> None:
        self.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.send_signal(signal.SIGCONT)

    def transcript(self) -> str:
        with self._output.changed:
            state = "running" if self.is_running else f"exit status {self._output.status}"
            parts = [f"=== {self.label} ({state})"]
            for name, data in (("stdout", self._output.stdout), ("stderr", self._output.stderr)):
                shown = data[-_TRANSCRIPT_BYTES_PER_STREAM:]
                if shown:
                    cut = f", the last {len(shown)} of {len(data)} bytes" * (shown != data)
                    parts += [f"--- {name}{cut}", _printable(shown)]
        return "\n".join(parts)

    def close(self) -> None:
        self.kill()
        self._output.join()
        self._close_stdin()

    def _close_stdin(self) -> None:
        if self._stdin is not None:
            os.close(self._stdin)
            self._stdin = None

    def _wait_for(self, wanted: str, find: Callable[[], Found | None], timeout: float) -> Found:
        deadline = time.monotonic() + timeout
        with self._output.changed:
            while (found := find()) is None:
                if not self.is_running:
                    raise self._failure(f"It exited while we waited for {wanted}")
                if (remaining := deadline - time.monotonic()) <= 0:
                    raise self._failure(f"We waited {timeout} s for {wanted}")
                self._output.changed.wait(remaining)
            return found

    def _failure(self, reason: str) -> WaitError:
        return WaitError(f"{reason}.\n{self.transcript()}")


def _printable(data: bytes | bytearray) -> str:
    """Keeps a program's control characters off the terminal that shows the failure."""
    text = data.decode(errors="backslashreplace").replace("\r\n", "\n").rstrip("\n")
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
