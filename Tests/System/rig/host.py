"""One machine: its namespaces, home folder, interfaces and processes."""

import os
import shlex
import socket
import sys
from collections.abc import Mapping
from pathlib import Path

from .errors import RigError
from .interface import Family, Interface
from .namespace import Namespace
from .network import Network
from .process import DEFAULT_TIMEOUT, Process
from .tools import earshot_binary, find_tool
from .wiring import on_pipes, on_terminal

_XDG_FOLDERS = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_RUNTIME_DIR": ".runtime",
}
# Settings that would tie a program to the real machine or its user.
_UNINHERITED = ("EARSHOT_INTERFACES", "EARSHOT_HOME", "XDG_", "DBUS_")


class Host:
    def __init__(self, name: str, home: Path, *, detects_duplicate_addresses: bool) -> None:
        self.name = name
        self.home = home
        self.environment = _environment_for(home)
        self.interfaces: list[Interface] = []
        self.earshot_program: Path | None = None  # In place of this build.
        self.processes: list[Process] = []
        self._sockets: list[socket.socket] = []
        Path(self.environment["XDG_RUNTIME_DIR"]).mkdir(mode=0o700, parents=True)

        self.namespace = Namespace()
        self.namespace.set_hostname(name)
        for setting, value in {
            "ipv6/conf/all/accept_dad": 0,
            "ipv6/conf/default/accept_dad": int(detects_duplicate_addresses),
            "ipv6/conf/default/addr_gen_mode": 1,  # The rig chooses link-local addresses.
            "ipv6/conf/default/router_solicitations": 0,
            # These two would be inherited from the real machine.
            "ipv4/conf/all/rp_filter": 0,
            "ipv4/conf/default/rp_filter": 0,
        }.items():
            self.namespace.set_sysctl(f"net/{setting}", value)
        self.namespace.ip("link set dev lo up")

    @property
    def interface(self) -> Interface:
        """The first interface that is not a dead end."""
        for interface in self.interfaces:
            if not interface.network.is_dead_end:
                return interface
        raise RigError(f"{self.name} is on no network.")

    @property
    def ipv4(self) -> str:
        return self.interface.ipv4

    @property
    def ipv6(self) -> str:
        return self.interface.ipv6

    def plug_into(
        self, network: Network, *, family: Family = Family.BOTH, up: bool = True
    ) -> Interface:
        """Adds an interface: eth0, then eth1 and so on."""
        interface = Interface(self.namespace, f"eth{len(self.interfaces)}", network, family)
        self.interfaces.append(interface)
        if up:
            interface.bring_up()
        return interface

    def start(
        self,
        program: str | Path,
        *arguments: str | Path,
        terminal: bool = False,
        environment: Mapping[str, str] | None = None,
        events_on_stderr: bool = False,
    ) -> Process:
        """Starts a program in the home folder, on pipes or on a terminal of its own."""
        command = [find_tool(str(program)), *map(str, arguments)]
        variables = {**self.environment, **(environment or {})}
        wire = on_terminal if terminal else on_pipes
        wiring = self.namespace.call(lambda: wire(command, self.home, variables))
        process = Process(f"{self.name}: {shlex.join(command)}", wiring, events_on_stderr)
        self.processes.append(process)
        return process

    def run(self, program: str | Path, *arguments: str | Path) -> str:
        """Runs a program that must succeed, with no input, and returns its output."""
        process = self.start(program, *arguments)
        process.close_input()
        process.wait_for_exit(0)
        return process.stdout

    def run_until_it_works(self, *command: str) -> None:
        """For a daemon that does not say when it is ready."""
        self.run("sh", "-c", 'until "$@" 2>/dev/null; do sleep 0.02; done', "sh", *command)

    def earshot(
        self,
        *arguments: str | Path,
        terminal: bool = False,
        environment: Mapping[str, str] | None = None,
    ) -> Process:
        return self.start(
            self.earshot_program or earshot_binary(),
            *arguments,
            terminal=terminal,
            environment=environment,
            events_on_stderr=arguments[:1] == ("pipe",) and not terminal,
        )

    def python(self, *arguments: str | Path, terminal: bool = False) -> Process:
        return self.start(sys.executable, "-u", *arguments, terminal=terminal)

    def open_socket(
        self, family: int = socket.AF_INET, kind: int = socket.SOCK_STREAM
    ) -> socket.socket:
        """A socket on this host, for the test itself to use. It is closed with the host."""
        opened = self.namespace.call(lambda: socket.socket(family, kind))
        opened.settimeout(DEFAULT_TIMEOUT)
        self._sockets.append(opened)
        return opened

    def close(self) -> None:
        self.namespace.close()
        for process in self.processes:
            process.close()
        for opened in self._sockets:
            opened.close()


def _environment_for(home: Path) -> dict[str, str]:
    inherited = {
        name: text for name, text in os.environ.items() if not name.startswith(_UNINHERITED)
    }
    folders = {name: str(home / folder) for name, folder in _XDG_FOLDERS.items()}
    return inherited | folders | {"HOME": str(home), "LC_ALL": "C.UTF-8", "TERM": "xterm"}
