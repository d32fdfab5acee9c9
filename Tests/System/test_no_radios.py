"""Devices with no bus, no BlueZ or no NetworkManager. Tests/Radios has those that have them."""

import socket

import pytest

from steps import finish, listen

BUS_SETTINGS = """<busconfig>
<listen>unix:path={path}</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/></policy>
</busconfig>"""


def use_bus_at(host, path):
    host.environment["DBUS_SYSTEM_BUS_ADDRESS"] = f"unix:path={path}"


def start_empty_bus(host):
    path, settings = host.home / "bus", host.home / "bus.conf"
    settings.write_text(BUS_SETTINGS.format(path=path))
    bus = host.start("dbus-daemon", f"--config-file={settings}", "--nofork", "--print-address")
    bus.wait_for_text("unix:")
    use_bus_at(host, path)
    return bus


def bluetooth_problem(host, *arguments):
    (bluetooth,) = finish(host, "doctor", *arguments).events("bluetooth", used=False)
    return bluetooth["problem"]


def test_with_no_bus_nothing_is_said_and_the_doctor_explains(alice):
    chat = alice.earshot("peers", "--timeout", "0.2")
    chat.wait_for_exit(0)
    assert "bluetooth" not in (chat.stdout + chat.stderr).lower()
    assert "no system D-Bus" in bluetooth_problem(alice)


def test_the_doctor_says_that_bluez_is_not_running(alice):
    start_empty_bus(alice)
    assert "BlueZ is not running" in bluetooth_problem(alice)


@pytest.mark.parametrize("option", ["--no-bluetooth", "--interface=eth0"])
def test_options_leave_bluetooth_alone(alice, option):
    assert "left alone" in bluetooth_problem(alice, option)


def test_a_bus_that_hangs_or_dies_holds_nothing_up(alice, bob):
    bus = start_empty_bus(alice)
    listener = listen(alice)
    bus.kill()
    mute = bob.open_socket(socket.AF_UNIX)
    mute.bind(str(bob.home / "mute"))
    mute.listen()
    use_bus_at(bob, bob.home / "mute")
    finish(bob, "chat", "alice", "--timeout", "10", typed="hello\n")
    listener.wait_for_event("message", text="hello")
    assert not listener.events("warning")


@pytest.mark.parametrize("has_bus", [False, True])
def test_a_hotspot_needs_network_manager(alice, has_bus):
    if has_bus:
        start_empty_bus(alice)
    (error,) = finish(alice, "hotspot", status=1).events("error", code="unavailable")
    assert "needs NetworkManager" in error["message"]


@pytest.mark.parametrize(
    "arguments", [("hotspot", "--interface=wlan1"), ("receive", "--direct", "--no-bluetooth")]
)
def test_options_that_would_be_ignored_are_refused(alice, arguments):
    alice.earshot(*arguments).wait_for_exit(2)


def test_a_bluetooth_address_gets_no_advice_about_firewalls(alice):
    process = alice.earshot("chat", "ble-00aa01000000-p:128", "--json")
    assert "Check that it is in range" in process.wait_for_event("error")["message"]
