"""A real systemd, as the user manager of one host."""

import shutil
import signal
import tempfile
from pathlib import Path

from .errors import RigError
from .host import Host
from .process import Process
from .tools import REPOSITORY, earshot_binary

_STOCK_UNITS = (
    "app.slice",
    "basic.target",
    "default.target",
    "exit.target",
    "shutdown.target",
    "systemd-exit.service",
)


class UserManager:
    """It knows Earshot's unit and none of this machine's."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.programs = host.home / "bin"
        units = host.home / "units"
        for folder in (self.programs, units):
            folder.mkdir()
        (self.programs / "earshot").symlink_to(earshot_binary())
        shutil.copy(REPOSITORY / "Packaging/earshot.service", units)
        for name in _STOCK_UNITS:
            shutil.copy(f"/usr/lib/systemd/user/{name}", units)
        self._path = (
            f"{host.home}/.config/systemd/user:{host.home}/.runtime/systemd/transient:{units}"
        )
        self._group = Path(tempfile.mkdtemp(prefix="earshot-test-", dir=_own_control_group()))
        self._process: Process | None = None

    def boot(self) -> None:
        self._process = self._host.start(
            "bash",
            Path(__file__).parent / "programs/user_manager",
            self.programs,
            environment={"SYSTEMD_UNIT_PATH": self._path},
        )
        (self._group / "cgroup.procs").write_text(str(self._process.pid))
        self._process.write_line("go")
        self._host.run_until_it_works("systemctl", "--user", "is-system-running", "--wait")

    def control(self, *arguments: str) -> str:
        return self._host.run("systemctl", "--user", *arguments).strip()

    def shut_down(self) -> None:
        if self._process:
            self._process.send_signal(signal.SIGTERM)
            self._process.wait_for_exit(0)
            self._process = None
        for group in sorted(self._group.rglob("*/"), reverse=True):
            if group.is_dir():
                group.rmdir()

    def close(self) -> None:
        self.shut_down()
        self._group.rmdir()


def _own_control_group() -> Path:
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [fields[1] for fields in mounts if fields[2] == "cgroup2"]
    if not roots:
        raise RigError("Testing under systemd needs control groups of version 2.")
    return Path(roots[0] + Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip())
