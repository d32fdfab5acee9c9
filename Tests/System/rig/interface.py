"""A host's connection to a network: a veth pair, and its addresses."""

import enum
import time
from pathlib import Path

from .errors import RigError
from .namespace import Namespace
from .network import BRIDGE, Network

# The kernel delays carrier changes by up to a second when both ends of a pair have one index.
_FIRST_PORT_INDEX = 1000
_CARRIER_TIMEOUT = 10


class Family(enum.Flag):
    IPV4 = enum.auto()
    IPV6 = enum.auto()  # Link-local only.
    BOTH = IPV4 | IPV6


class Interface:
    """Starts down, with no address. `name` is the host's end, and `port` is the bridge's."""

    def __init__(self, namespace: Namespace, name: str, network: Network, family: Family) -> None:
        self.namespace = namespace
        self.name = name
        self.network = network
        self.family = family
        self._station = network.next_station_number()
        self.port = f"port{self._station}"
        network.namespace.ip(
            f"link add name {self.port} index {_FIRST_PORT_INDEX + self._station} type veth"
            f" peer name {name} netns {namespace.network_path}",
            f"link set dev {self.port} master {BRIDGE} up",
        )
        if Family.IPV6 not in family:
            namespace.set_sysctl(f"net/ipv6/conf/{name}/disable_ipv6", 1)

    @property
    def ipv4(self) -> str:
        self._require(Family.IPV4)
        high, low = divmod(self._station, 256)
        return f"10.{self.network.number}.{high}.{low}"

    @property
    def ipv6(self) -> str:
        """The link-local address. Whoever dials it adds their own interface as the zone."""
        self._require(Family.IPV6)
        return f"fe80::{self.network.number:x}:{self._station:x}"

    def bring_up(self) -> None:
        self.namespace.ip(f"link set dev {self.name} up", *self._address_commands("add"))
        self.wait_for_carrier(present=True)

    def bring_down(self) -> None:
        self.namespace.ip(*self._address_commands("del"), f"link set dev {self.name} down")

    def send_single_segments(self) -> None:
        """Else TCP hands a virtual link many segments as one packet, and loss takes them all."""
        self.namespace.ip(f"link set {self.name} gso_max_segs 1")

    def change_address(self) -> None:
        """Replaces every address with a new one, while the link stays up."""
        removals = self._address_commands("del")
        self._station = self.network.next_station_number()
        self.namespace.ip(*removals, *self._address_commands("add"))

    def wait_for_carrier(self, *, present: bool) -> None:
        """The kernel applies a carrier change a moment after the command that causes it."""
        deadline = time.monotonic() + _CARRIER_TIMEOUT
        ends = [(self.namespace, self.name), (self.network.namespace, self.port)]
        while any(_is_running(*end) != present for end in ends):
            if time.monotonic() > deadline:
                raise RigError(f"The carrier of {self.name} did not {'come' if present else 'go'}.")
            time.sleep(0.001)

    def _address_commands(self, verb: str) -> list[str]:
        commands = []
        if Family.IPV4 in self.family:
            commands.append(f"address {verb} {self.ipv4}/16 broadcast + dev {self.name}")
        if Family.IPV6 in self.family:
            commands.append(f"address {verb} {self.ipv6}/64 dev {self.name}")
        return commands

    def _require(self, family: Family) -> None:
        if family not in self.family:
            raise RigError(f"{self.name} has no {family.name} address.")


def _is_running(namespace: Namespace, device: str) -> bool:
    return namespace.call(Path("/sys/class/net", device, "operstate").read_text) == "up\n"
