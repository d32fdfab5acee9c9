"""Plays NetworkManager on the system bus, with one Wi-Fi device that is on the network "home".

As the real one does, it ends the VPN when the device changes its network, and switches IP
forwarding on for a shared network and never off. It writes an event for each activation.
"""

import itertools
import json
import sys
from pathlib import Path
from typing import Any

from jeepney import HeaderFields, MessageType, new_error, new_method_return
from jeepney.bus_messages import message_bus
from jeepney.io.blocking import open_dbus_connection

SERVICE = "org.freedesktop.NetworkManager"
ROOT = "/org/freedesktop/NetworkManager"
DEVICE = f"{ROOT}/Devices/1"
PERMISSIONS = ("network-control", "settings.modify.system", "wifi.share.protected")
ACTIVATED, DEVICE_ACTIVATED, WIFI, ACCESS_POINT = 2, 100, 2, 0x40

Properties = dict[str, tuple[str, Any]]


class Manager:
    def __init__(self, vpn: str) -> None:
        """The VPN is `up`, `down`, or `fragile`: up, but it cannot be started again."""
        self._is_fragile = vpn == "fragile"
        self._numbers = itertools.count(1)
        self._active: dict[str, str] = {}
        self._wifi = self._activate("home")
        if vpn != "down":
            self._activate("office")

    def answer(self, path: str, member: str, body: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
        """The signature and the values of the reply. A KeyError stands for an unknown object."""
        if member == "GetAll":
            return "a{sv}", (self._properties(path),)
        if member == "GetPermissions":
            return "a{ss}", ({f"{SERVICE}.{name}": "yes" for name in PERMISSIONS},)
        if member == "AddAndActivateConnection2":
            if body[0]["ipv4"]["method"][1] == "shared":
                Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
            return "ooa{sv}", (f"{ROOT}/Settings/temporary", self._switch_to("temporary"), {})
        if member == "ActivateConnection":
            name = body[0].rpartition("/")[2]
            if name != "office":
                return "o", (self._switch_to(name),)
            if not self._is_fragile and self._active[self._wifi] == "home":
                return "o", (self._activate(name),)
        raise KeyError(member)

    def _switch_to(self, name: str) -> str:
        self._active.clear()
        self._wifi = self._activate(name)
        return self._wifi

    def _activate(self, name: str) -> str:
        path = f"{ROOT}/ActiveConnection/{next(self._numbers)}"
        self._active[path] = name
        print(json.dumps({"event": "activated", "name": name}), flush=True)
        return path

    def _properties(self, path: str) -> Properties:
        if path == ROOT:
            return {"Devices": ("ao", [DEVICE]), "ActiveConnections": ("ao", list(self._active))}
        if path == DEVICE:
            return {
                "DeviceType": ("u", WIFI),
                "Interface": ("s", "wlan0"),
                "State": ("u", DEVICE_ACTIVATED),
                "ActiveConnection": ("o", self._wifi),
                "WirelessCapabilities": ("u", ACCESS_POINT),
            }
        name = self._active[path]
        return {
            "Id": ("s", name),
            "Type": ("s", "vpn" if name == "office" else "802-11-wireless"),
            "Connection": ("o", f"{ROOT}/Settings/{name}"),
            "State": ("u", ACTIVATED),
        }


def main() -> None:
    manager = Manager(sys.argv[1])
    bus = open_dbus_connection("SYSTEM")
    bus.send_and_get_reply(message_bus.RequestName(SERVICE))
    print(json.dumps({"event": "ready"}), flush=True)
    while True:
        call = bus.receive()
        if call.header.message_type != MessageType.method_call:
            continue
        path, member = (call.header.fields[key] for key in (HeaderFields.path, HeaderFields.member))
        try:
            bus.send(new_method_return(call, *manager.answer(path, member, call.body)))
        except KeyError:
            bus.send(new_error(call, "org.freedesktop.DBus.Error.UnknownObject"))


if __name__ == "__main__":
    main()
