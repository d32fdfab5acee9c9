"""Network, mount and UTS namespaces, held by one thread of this process.

Namespaces belong to threads, and the sockets and processes that a thread makes inherit them. So
these need no names, which parallel tests could clash over, and no wrapper that slows each start.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from .errors import RigError
from .isolation import require_isolation
from .tools import find_tool

_CLONE_NEWNS = 0x0002_0000
_CLONE_NEWUTS = 0x0400_0000
_CLONE_NEWNET = 0x4000_0000
_MS_BIND = 0x1000
_TOOL_TIMEOUT = 60

_libc = ctypes.CDLL(None, use_errno=True)
Result = TypeVar("Result")


class Namespace:
    def __init__(self) -> None:
        require_isolation()
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="namespace")
        self._call_libc("unshare", _CLONE_NEWNET | _CLONE_NEWNS | _CLONE_NEWUTS)
        thread_id = self.call(threading.get_native_id)
        self.network_path = Path(f"/proc/{os.getpid()}/task/{thread_id}/ns/net")
        # /sys/class/net shows the interfaces of whoever mounted it.
        self.mount("sysfs", "/sys")

    def call(self, function: Callable[[], Result]) -> Result:
        """Runs a short function inside the namespaces."""
        return self._thread.submit(function).result()

    def run(self, tool: str, *arguments: str, script: str = "") -> str:
        """Runs a tool that must succeed, and returns its output."""
        command = [find_tool(tool), *arguments]
        result = self.call(
            lambda: subprocess.run(
                command, input=script, capture_output=True, text=True, timeout=_TOOL_TIMEOUT
            )
        )
        if result.returncode != 0:
            raise RigError(f"{' '.join(command)} failed:\n{script}\n{result.stderr}")
        return result.stdout

    def ip(self, *commands: str) -> None:
        self.run("ip", "-batch", "-", script="\n".join(commands) + "\n")

    def set_sysctl(self, name: str, value: int) -> None:
        self.call(lambda: Path("/proc/sys", name).write_text(str(value)))

    def set_hostname(self, name: str) -> None:
        encoded = name.encode()
        self._call_libc("sethostname", encoded, ctypes.c_size_t(len(encoded)))

    def mount(self, filesystem: str, target: str) -> None:
        kind = filesystem.encode()
        self._call_libc("mount", kind, target.encode(), kind, ctypes.c_ulong(0), None)

    def bind(self, source: Path, target: str) -> None:
        flags = ctypes.c_ulong(_MS_BIND)
        self._call_libc("mount", bytes(source), target.encode(), None, flags, None)

    def close(self) -> None:
        """Kills what still runs inside, children of children too. The kernel removes the rest."""
        for pid in self._process_ids():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._thread.shutdown()

    def _process_ids(self) -> Iterator[int]:
        ours = self.network_path.readlink()
        for name in filter(str.isdigit, (entry.name for entry in Path("/proc").iterdir())):
            with contextlib.suppress(OSError):  # It ended meanwhile.
                if Path("/proc", name, "ns/net").readlink() == ours:
                    yield int(name)

    def _call_libc(self, name: str, *arguments: object) -> None:
        def checked_call() -> None:
            if getattr(_libc, name)(*arguments) != 0:
                raise RigError(f"{name}{arguments} failed: {os.strerror(ctypes.get_errno())}")

        self.call(checked_call)
