"""What a transfer costs: bytes on the wire, and the memory of a program that may exit."""

import contextlib
import re
import threading
from pathlib import Path

from .errors import RigError
from .host import Host
from .process import Process

_POLL_SECONDS = 0.02


def wire_bytes(host: Host) -> int:
    """All that the host's interface has sent and received, headers included."""
    counters = Path("/sys/class/net", host.interface.name, "statistics")
    return host.namespace.call(
        lambda: sum(int((counters / name).read_text()) for name in ("rx_bytes", "tx_bytes"))
    )


class PeakMemory:
    """Follows a process's VmHWM, which the kernel discards at the exit.

    Growth in the last 20 ms before an exit can be missed.
    """

    def __init__(self, process: Process) -> None:
        self._process = process
        self._status = Path(f"/proc/{process.pid}/status")
        self._bytes: int | None = None
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="peak memory", daemon=True)
        self._thread.start()

    def stop(self) -> int:
        """Returns the peak, in bytes."""
        self._stopped.set()
        self._thread.join()
        self._read()
        if self._bytes is None:
            raise RigError(f"{self._process.label} exited before its memory was read.")
        return self._bytes

    def _follow(self) -> None:
        self._read()
        while self._process.is_running and not self._stopped.wait(_POLL_SECONDS):
            self._read()

    def _read(self) -> None:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # It has exited.
            if found := re.search(rb"^VmHWM:\s+(\d+) kB", self._status.read_bytes(), re.MULTILINE):
                self._bytes = int(found[1]) * 1024
