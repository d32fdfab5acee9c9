"""What the figures were taken on."""

import os
import platform
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .programs import CROC, ZENOH_PACKAGE


@dataclass(frozen=True)
class Machine:
    processor: str
    cores: int
    memory_gib: float
    system: str
    kernel: str
    congestion_control: str
    file_system: str
    load_at_start: float
    versions: dict[str, str]

    @property
    def summary(self) -> str:
        place = "in memory" if self.file_system == "tmpfs" else "on disk"
        return (
            f"{self.cores} cores of {self.processor}, {self.system},"
            f" TCP with {self.congestion_control}, files {place} ({self.file_system})"
        )


def this_machine() -> Machine:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    mounts = _output("findmnt", "-n", "-o", "FSTYPE", "--target", tempfile.gettempdir())
    commands: dict[str, tuple[str | Path, ...]] = {
        "openssl": ("pkg-config", "--modversion", "openssl"),
        "zeromq": ("pkg-config", "--modversion", "libzmq"),
        "zenoh": ("pkg-config", "--modversion", ZENOH_PACKAGE),
        "croc": (CROC, "--version"),
        "openssh": ("ssh", "-V"),
        "rsync": ("rsync", "--version"),
        "iperf3": ("iperf3", "--version"),
    }
    return Machine(
        processor=model[1] if model else platform.machine(),
        cores=len(os.sched_getaffinity(0)),
        memory_gib=round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30), 1),
        system=platform.freedesktop_os_release()["PRETTY_NAME"],
        kernel=platform.release(),
        congestion_control=Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip(),
        file_system=mounts.split()[-1],
        load_at_start=round(os.getloadavg()[0], 1),
        versions={name: _version(*command) for name, command in commands.items()},
    )


def _version(*command: str | Path) -> str:
    found = re.search(r"\d+\.[\w.]+", _output(*command))
    return found[0] if found else "unknown"


def _output(*command: str | Path) -> str:
    return subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
