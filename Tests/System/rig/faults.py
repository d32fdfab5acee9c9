"""Things that go wrong on a network. Each starts at once, and lasts until it is restored.

Faults can overlap. One given a host affects all the interfaces that it has at that moment.
"""

import itertools
from collections.abc import Callable, Iterable
from functools import partial

from .errors import RigError
from .host import Host
from .interface import Interface
from .namespace import Namespace
from .network import BRIDGE, Network

_Undo = Callable[[], object]

_table_numbers = itertools.count()
# IPv6 finds neighbours by multicast. Dropping that too would stop its unicast as well.
_SPARE_NEIGHBOUR_DISCOVERY = "icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept"
_MULTICAST_RULES = [
    _SPARE_NEIGHBOUR_DISCOVERY,
    "ip daddr 224.0.0.0/4 drop",
    "ip6 daddr ff00::/8 drop",
]


class Fault:
    """Call `restore()`, or use it in a `with` statement, or leave it until the test ends."""

    def __init__(self, undo_steps: Iterable[_Undo]) -> None:
        self._undo_steps = list(undo_steps)

    def __enter__(self) -> "Fault":
        return self

    def __exit__(self, *exception: object) -> None:
        self.restore()

    def restore(self) -> None:
        while self._undo_steps:
            self._undo_steps.pop()()


def cut(target: Host | Interface) -> Fault:
    """Packets vanish in both directions, and the carrier stays."""
    return Fault(
        _filter_bridge(each.network, [f"iifname {each.port} drop", f"oifname {each.port} drop"])
        for each in _interfaces(target)
    )


def pull_cable(target: Host | Interface) -> Fault:
    """The carrier goes, and the addresses stay."""

    def set_carrier(interface: Interface, present: bool) -> None:
        interface.network.namespace.ip(
            f"link set dev {interface.port} {'up' if present else 'down'}"
        )
        interface.wait_for_carrier(present=present)

    interfaces = _interfaces(target)
    for interface in interfaces:
        set_carrier(interface, present=False)
    return Fault(partial(set_carrier, interface, present=True) for interface in interfaces)


def partition(one: Host, other: Host) -> Fault:
    """These two cannot hear each other, and both still hear everyone else."""
    pairs = [(a, b) for a in one.interfaces for b in other.interfaces if a.network is b.network]
    if not pairs:
        raise RigError(f"{one.name} and {other.name} share no network.")
    return Fault(
        _filter_bridge(a.network, [f"iifname {x.port} oifname {y.port} drop"])
        for a, b in pairs
        for x, y in ((a, b), (b, a))
    )


def lose_packets(network: Network, *, percent: float) -> Fault:
    """Each packet is lost at random, and a multicast one for each receiver separately."""
    if not 0 <= percent <= 100:
        raise RigError(f"{percent} is not a percentage.")
    rule = f"numgen random mod 10000 >= {10000 - round(percent * 100)} drop"
    return Fault([_filter_bridge(network, [rule] if percent >= 0.01 else [])])


def drop_large_packets(network: Network, *, over: int) -> Fault:
    """Like a tunnel with a small MTU whose "too big" messages never arrive."""
    return Fault([_filter_bridge(network, [f"meta length > {over} drop"])])


def limit_rate(target: Host | Interface, *, megabits_per_second: float) -> Fault:
    """Limits each direction, with 50 ms of queue. An interface takes one limit at a time."""
    bits = round(megabits_per_second * 1e6)
    # The bucket holds 10 ms of traffic, or timer ticks would limit it, and at least two packets.
    shaper = f"tbf rate {bits}bit burst {max(bits // 8 // 100, 3200)} latency 50ms"

    def shape(namespace: Namespace, device: str) -> _Undo:
        namespace.run("tc", "qdisc", "add", "dev", device, "root", *shaper.split())
        return partial(namespace.run, "tc", "qdisc", "del", "dev", device, "root")

    return Fault(
        shape(*end)
        for each in _interfaces(target)
        for end in ((each.namespace, each.name), (each.network.namespace, each.port))
    )


def delay(host: Host, *, milliseconds: int) -> None:
    """Delays each direction of its first interface, for as long as the network lasts.

    Not every kernel has netem, so the packets go through two taps and VDE's wirefilter.
    """
    interface = host.interfaces[0]
    namespace, near, far = interface.network.namespace, f"a{interface.port}", f"b{interface.port}"
    namespace.ip(
        f"link add name d{interface.port} up type bridge mcast_snooping 0",
        *(f"tuntap add dev {tap} mode tap" for tap in (near, far)),
        *(f"link set dev {port} master d{interface.port} up" for port in (interface.port, near)),
        f"link set dev {far} master {BRIDGE} up",
    )
    socket, quietly = host.home / "vde", "</dev/null >/dev/null 2>&1"
    wire = f"sleep infinity | wirefilter -v {socket}:tap://{far} -d {milliseconds}"
    namespace.run(
        "sh",
        "-ec",
        f"vde_switch --daemon --hub --tap {near} --sock {socket} {quietly};"
        f" setsid -f sh -c '{wire}' {quietly}",
    )


def drop_multicast(network: Network) -> Fault:
    """Like an access point that forwards no multicast. Unicast still works."""
    return Fault([_filter_bridge(network, _MULTICAST_RULES)])


def block_incoming_multicast(host: Host) -> Fault:
    """The host's firewall drops multicast. What the host sends is still heard by others."""
    return Fault([_filter_input(host, _MULTICAST_RULES)])


def block_incoming_connections(host: Host) -> Fault:
    """The host's firewall silently drops new TCP connections. The host can still dial out."""
    return Fault([_filter_input(host, ["tcp flags & (syn | ack) == syn drop"])])


def _interfaces(target: Host | Interface) -> list[Interface]:
    return list(target.interfaces) if isinstance(target, Host) else [target]


def _filter_bridge(network: Network, rules: list[str]) -> _Undo:
    return _add_table(network.namespace, "bridge", "forward", rules)


def _filter_input(host: Host, rules: list[str]) -> _Undo:
    return _add_table(host.namespace, "inet", "input", ["iifname lo accept", *rules])


def _add_table(namespace: Namespace, family: str, hook: str, rules: list[str]) -> _Undo:
    """Each fault has a table to itself, so that restoring it leaves the others alone."""
    table = f"{family} fault{next(_table_numbers)}"
    commands = [
        f"add table {table}",
        f"add chain {table} rules {{ type filter hook {hook} priority 0; }}",
        *(f"add rule {table} rules {rule}" for rule in rules),
    ]
    namespace.run("nft", "; ".join(commands))
    return partial(namespace.run, "nft", f"delete table {table}")
