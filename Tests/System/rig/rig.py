"""Makes the hosts and networks of one test, and removes them."""

import contextlib
import itertools
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from .host import Host
from .interface import Family
from .isolation import require_isolation
from .network import Network


class Rig:
    def __init__(self) -> None:
        require_isolation()
        self._hosts: list[Host] = []
        self._network_numbers = itertools.count(1)
        self._cleanup = contextlib.ExitStack()
        # /run is the isolation's own and in memory, so not even a killed test leaves files.
        folder = tempfile.TemporaryDirectory(prefix="rig-", dir="/run")
        self._folder = Path(self._cleanup.enter_context(folder))

    def __enter__(self) -> "Rig":
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    @cached_property
    def lan(self) -> Network:
        """The network of the hosts that name none."""
        return self.network()

    def network(self, *, is_dead_end: bool = False) -> Network:
        network = Network(next(self._network_numbers), is_dead_end=is_dead_end)
        self._cleanup.callback(network.close)
        return network

    def host(
        self,
        name: str,
        *networks: Network,
        family: Family = Family.BOTH,
        up: bool = True,
        dead_ends: int = 0,
        detects_duplicate_addresses: bool = False,
    ) -> Host:
        """A host with that host name, and an interface on each network.

        Dead ends have addresses and a carrier, and lead to nobody. They come first, where they
        mislead a program that picks the first interface, and are up whatever `up` says.
        """
        home = self._folder / f"home{len(self._hosts)}"
        host = Host(name, home, detects_duplicate_addresses=detects_duplicate_addresses)
        self._cleanup.callback(host.close)
        self._hosts.append(host)
        for _ in range(dead_ends):
            host.plug_into(self.network(is_dead_end=True), family=family)
        for network in networks or [self.lan]:
            host.plug_into(network, family=family, up=up)
        return host

    def hosts(self, count: int, *networks: Network, family: Family = Family.BOTH) -> list[Host]:
        """Hosts with numbered names: host0, host1 and so on."""
        return [
            self.host(f"host{len(self._hosts)}", *networks, family=family) for _ in range(count)
        ]

    def at_end(self, undo: Callable[[], object]) -> None:
        """It runs after what is made later has been removed."""
        self._cleanup.callback(undo)

    def transcript(self) -> str:
        """What every process has written."""
        return "\n".join(process.transcript() for host in self._hosts for process in host.processes)
