"""A stand-in for NetworkManager on a host, with a system bus of its own."""

from pathlib import Path

from .host import Host
from .process import Process

_RIG = Path(__file__).parent


def start(host: Host, *, vpn: str) -> Process:
    """Returns when it answers. programs/network_manager.py says what it does."""
    Path("/run/dbus").mkdir(exist_ok=True)
    host.namespace.mount("tmpfs", "/run/dbus")
    settings = _RIG / "avahi_settings/bus.conf"
    bus = host.start("dbus-daemon", f"--config-file={settings}", "--nofork", "--print-address")
    bus.wait_for_text("unix:path=")
    manager = host.python(_RIG / "programs/network_manager.py", vpn)
    manager.wait_for_event("ready")
    return manager
