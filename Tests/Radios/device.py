"""A host with a system bus, BlueZ and NetworkManager of its own."""

import shutil
import signal
import time
from pathlib import Path

from air import PATIENCE, wait_until
from rig import Host, Interface, Process
from rig.tools import earshot_binary

_LIBRARIES = {"LD_LIBRARY_PATH": "/share/lib"}
_SHIM = "/share/own_adapter.so"
_NOBODY = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups")
_PRIVATE_FOLDERS = (
    "/run/dbus",
    "/run/NetworkManager",
    "/run/wpa_supplicant",
    "/var/lib/NetworkManager",
    "/var/lib/bluetooth",
    "/etc/NetworkManager/system-connections",
)
_SETTINGS = """
[main]
plugins=keyfile
dns=none
hostname-mode=none
[keyfile]
unmanaged-devices=interface-name:eth*,interface-name:lo
[device]
wifi.scan-rand-mac-address=no
"""


class Device:
    def __init__(self, host: Host, adapter: int) -> None:
        self.host = host
        self.name = host.name
        self.home = host.home
        self.home_network = f"{host.name}-home"
        self._adapter = {"LD_PRELOAD": _SHIM, "OWN_ADAPTER": str(adapter)}
        self._commands: list[Process] = []
        for folder in _PRIVATE_FOLDERS:
            Path(folder).mkdir(exist_ok=True)
            host.namespace.mount("tmpfs", folder)
        # With /sys read-only, NetworkManager does not wait for udev.
        host.namespace.run("mount", "-o", "remount,bind,ro", "/sys")
        bus = host.start("dbus-daemon", "--system", "--nofork", "--nopidfile", "--print-address")
        bus.wait_for_text("unix:", timeout=PATIENCE)

    def start_bluez(self) -> None:
        self._bluez = self.host.start(
            "/usr/libexec/bluetooth/bluetoothd", "--nodetach", environment=self._adapter
        )
        wait_until(lambda: self._adapter_property("Powered") == "b true", "the adapter is on", 30)

    def stop_bluez(self) -> None:
        self._bluez.send_signal(signal.SIGTERM)
        self._bluez.wait_for_exit()

    def set_bluetooth_power(self, is_on: bool) -> None:
        self.run("busctl", "set-property", *self._adapter_object, "Powered", "b", str(int(is_on)))

    def start_network_manager(self) -> None:
        settings = Path("/run/network-manager.conf")
        settings.write_text(_SETTINGS)
        self.host.start("/usr/lib/polkit-1/polkitd", "--no-debug")
        self.services = [
            self.host.start("wpa_supplicant", "-u"),
            self.host.start("NetworkManager", "--debug", f"--config={settings}"),
        ]

    def wait_for_wifi(self) -> None:
        wait_until(
            lambda: "wifi:disconnected" in self._try(*_nmcli("TYPE,STATE", "device")), "Wi-Fi"
        )

    def add_home_profile(self, *, connects_by_itself: bool) -> None:
        self.wait_for_wifi()
        name = self.home_network
        settings = (
            f"type wifi con-name {name} ssid {name} autoconnect {connects_by_itself}"
            " wifi.hidden yes ipv4.method disabled ipv6.method link-local"
        )
        self.run("nmcli", "connection", "add", *settings.split())

    def wait_until_home(self) -> None:
        """Until it is back on its own network, with nothing left of any other."""
        wait_until(lambda: self.is_home, f"{self.name} is back on its network")

    @property
    def is_home(self) -> bool:
        return self.network == self.home_network and self.has_only_home_profile()

    def has_only_home_profile(self) -> bool:
        """With no checkpoint either, whose rollback would be yet to come."""
        manager = "org.freedesktop.NetworkManager"
        path = "/org/freedesktop/NetworkManager"
        checkpoints = self.run("busctl", "get-property", manager, path, manager, "Checkpoints")
        return self.profiles == [self.home_network] and checkpoints == "ao 0\n"

    def run(self, *command: str) -> str:
        return self.host.namespace.run(*command)

    @property
    def network(self) -> str | None:
        """The Wi-Fi network that it is on."""
        lines = self.run(*_nmcli("TYPE,STATE,CONNECTION", "device")).splitlines()
        names = [line.split(":")[2] for line in lines if line.startswith("wifi:connected:")]
        return names[0] if names else None

    @property
    def profiles(self) -> list[str]:
        return sorted(self.run(*_nmcli("NAME", "connection")).split())

    def earshot(self, *arguments: str | Path, terminal: bool = False) -> Process:
        environment = _LIBRARIES | self._adapter
        return self._keep(self.host.earshot(*arguments, terminal=terminal, environment=environment))

    def earshot_as_nobody(self, *arguments: str | Path) -> Process:
        """In the first network namespace, where it needs no shim, and with this device's bus."""
        command = ("--net=/proc/1/ns/net", *_NOBODY, earshot_binary(), *arguments, "--ephemeral")
        return self._keep(self.host.start("nsenter", *command, environment=_LIBRARIES))

    def end_commands(self) -> str:
        """Kills them, empties the home folder, and gives what they wrote."""
        commands, self._commands = self._commands, []
        transcript = "\n".join(command.transcript() for command in commands)
        for command in commands:
            command.kill()
        shutil.rmtree(self.home)
        self.home.mkdir()
        return transcript

    def _keep(self, process: Process) -> Process:
        self._commands.append(process)
        return process

    @property
    def _adapter_object(self) -> tuple[str, ...]:
        return ("org.bluez", f"/org/bluez/hci{self._adapter['OWN_ADAPTER']}", "org.bluez.Adapter1")

    def _adapter_property(self, name: str) -> str:
        return self._try("busctl", "--auto-start=no", "get-property", *self._adapter_object, name)

    def _try(self, *command: str) -> str:
        return self.run("sh", "-c", '"$@" 2>&1 || true', "sh", *command).strip()


def _nmcli(fields: str, kind: str) -> tuple[str, ...]:
    return ("nmcli", "--terse", "--fields", fields, kind)


class Cable:
    """A wired network between hosts."""

    def __init__(self, *hosts: Host) -> None:
        self._ends = [host.interface for host in hosts]
        self._connected: list[Interface] = []

    def connect(self) -> float:
        """Gives the time, as `cut` does."""
        for end in self._ends:
            if end not in self._connected:
                end.bring_up()
                self._connected.append(end)
        return time.monotonic()

    def cut(self) -> float:
        """At one end. The other is told nothing."""
        self._connected.pop().bring_down()
        return time.monotonic()

    def remove(self) -> None:
        while self._connected:
            self.cut()
