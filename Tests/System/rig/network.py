"""One link: a bridge, in a namespace of its own."""

import contextlib
import itertools

from .namespace import Namespace

BRIDGE = "bridge0"


class Network:
    """Network N hands out addresses from 10.N.0.0/16, and has no router."""

    def __init__(self, number: int, *, is_dead_end: bool = False) -> None:
        self.number = number
        self.is_dead_end = is_dead_end
        self.namespace = Namespace()
        self._station_numbers = itertools.count(1)
        # The bridge and its ports stay silent, so every packet is some host's.
        self.namespace.set_sysctl("net/ipv6/conf/default/disable_ipv6", 1)
        # Where br_netfilter is loaded, it would put bridged packets through the IP firewall.
        for firewall in ("iptables", "ip6tables"):
            with contextlib.suppress(FileNotFoundError):
                self.namespace.set_sysctl(f"net/bridge/bridge-nf-call-{firewall}", 0)
        self.namespace.ip(f"link add name {BRIDGE} up type bridge mcast_snooping 0")

    def next_station_number(self) -> int:
        """A number from which to make addresses that this network has not seen yet."""
        return next(self._station_numbers)

    def close(self) -> None:
        self.namespace.close()
