"""Hosts and networks made of Linux namespaces, for tests and benchmarks. See docs/testing.md."""

from . import faults, python_zeroconf
from .avahi import Avahi
from .capture import Capture, Packet
from .errors import RigError, WaitError
from .events import Event
from .host import Host
from .interface import Family, Interface
from .network import Network
from .process import Process
from .rig import Rig

__all__ = [
    "Avahi",
    "Capture",
    "Event",
    "Family",
    "Host",
    "Interface",
    "Network",
    "Packet",
    "Process",
    "Rig",
    "RigError",
    "WaitError",
    "faults",
    "python_zeroconf",
]
