"""The kernel's virtual radios: two Bluetooth controllers, and Wi-Fi radios on demand."""

import socket
import struct
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from rig import Host, RigError, WaitError

# The guest is emulated, and may share its processor.
PATIENCE = 120.0
_BLUETOOTH_STARTS = 3

_NETLINK_GENERIC = 16
_REQUEST_WITH_ACK = 5
_CONTROL_FAMILY, _GET_FAMILY, _FAMILY_NAME = 16, 3, 2
_NEW_RADIO, _RADIO_NAME, _INTERFACE_TYPES = 4, 17, 23
_STATION, _ACCESS_POINT = 1 << 2, 1 << 3


def wait_until(condition: Callable[[], bool], what: str, timeout: float = PATIENCE) -> None:
    """Polls, for the states of the system's services."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise WaitError(f"We waited {timeout} s until {what}.")
        time.sleep(0.5)


def run(*command: str) -> str:
    """Runs a tool in the first network namespace."""
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def start_bluetooth() -> subprocess.Popen[bytes]:
    """Makes hci0 and hci1. Now and then one of them does not start, so this tries again."""
    run("modprobe", "hci_vhci")
    for _ in range(_BLUETOOTH_STARTS):
        emulator = subprocess.Popen(["btvirt", "-L", "-l2"], stdout=subprocess.DEVNULL)
        try:
            wait_until(lambda: run("hciconfig").count("00:AA:01") == 2, "both have started", 20)
        except WaitError:
            emulator.kill()
            emulator.wait()
        else:
            return emulator
    raise RigError("The virtual Bluetooth controllers do not start.")


def add_wifi(host: Host, name: str, *, can_host: bool = True) -> None:
    """Gives a host a Wi-Fi radio, whose interface has that name."""
    run("modprobe", "mac80211_hwsim", "radios=0")
    types = struct.pack("I", _STATION | (_ACCESS_POINT if can_host else 0))
    phy = f"{host.name}-{name}"
    # Made here and then moved: radios that are made in different namespaces do not hear each other.
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_GENERIC) as kernel:
        reply = _ask(kernel, _CONTROL_FAMILY, _GET_FAMILY, {_FAMILY_NAME: b"MAC80211_HWSIM\0"})
        # The reply names the family again, and then gives its number.
        (family,) = struct.unpack_from("H", reply, 44)
        kernel.recv(4096)
        _ask(
            kernel, family, _NEW_RADIO, {_RADIO_NAME: f"{phy}\0".encode(), _INTERFACE_TYPES: types}
        )
    (interface,) = Path("/sys/class/ieee80211", phy, "device/net").iterdir()
    run("ip", "link", "set", "dev", interface.name, "name", name)
    run("iw", "phy", phy, "set", "netns", host.namespace.network_path.parts[-3])


def start_access_point(host: Host, interface: str, name: str) -> None:
    """Adds a radio with an open network on it."""
    add_wifi(host, interface)
    settings = host.home / f"{interface}.conf"
    settings.write_text(f'network={{\nssid="{name}"\nmode=2\nfrequency=2412\nkey_mgmt=NONE\n}}\n')
    server = host.start("wpa_supplicant", "-i", interface, "-c", settings)
    server.wait_for_text("AP-ENABLED", timeout=PATIENCE)


def _ask(kernel: socket.socket, family: int, command: int, attributes: dict[int, bytes]) -> bytes:
    body = struct.pack("BBH", command, 1, 0)
    for kind, value in attributes.items():
        body += struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)
    kernel.send(struct.pack("IHHII", 16 + len(body), family, _REQUEST_WITH_ACK, 0, 0) + body)
    return kernel.recv(4096)
