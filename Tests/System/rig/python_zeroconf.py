"""python-zeroconf on a host. Service types are written as for Avahi: `_earshot._tcp`."""

import json
from collections.abc import Mapping
from pathlib import Path

from .host import Host
from .interface import Family
from .process import Process

_PROGRAM = Path(__file__).with_name("programs") / "zeroconf_peer.py"


def browse(host: Host, service_type: str) -> Process:
    """Reports `found` and `changed` (name, host, port, addresses, txt), and `lost` (name)."""
    return _start(host, "browse", service_type)


def publish(
    host: Host, name: str, service_type: str, port: int, txt: Mapping[str, str] | None = None
) -> Process:
    """Returns once the name is claimed. `close_input()` makes it say goodbye and exit."""
    return _start(host, "publish", service_type, name, str(port), json.dumps(dict(txt or {})))


def _start(host: Host, *arguments: str) -> Process:
    """It uses the host's main interface: over IPv4 where there is any, or else over IPv6."""
    interface = host.interface
    address = interface.ipv4 if Family.IPV4 in interface.family else interface.ipv6
    process = host.python(_PROGRAM, interface.name, address, *arguments)
    process.wait_for_event("ready")
    return process
