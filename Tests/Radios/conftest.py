"""Fixtures for the tests on virtual radios. They run in the guest: see scripts/test-radios."""

from collections.abc import Iterator

import pytest

import air
from device import Device
from rig import Rig, WaitError


@pytest.fixture(scope="session")
def rig() -> Iterator[Rig]:
    with Rig() as rig:
        yield rig


@pytest.fixture(scope="session")
def pair(rig: Rig) -> Iterator[tuple[Device, Device]]:
    """Two devices with Bluetooth, and a cable between them whose ends are down."""
    emulator = air.start_bluetooth()
    try:
        devices = Device(rig.host("alice", up=False), 0), Device(rig.host("bob", up=False), 1)
        for device in devices:
            device.start_bluez()
        yield devices
    except WaitError:
        print(rig.transcript())
        raise
    finally:
        emulator.kill()
        emulator.wait()


@pytest.fixture
def alice(pair: tuple[Device, Device]) -> Iterator[Device]:
    yield pair[0]
    # pytest shows this only when the test has failed.
    print(pair[0].end_commands())


@pytest.fixture
def bob(pair: tuple[Device, Device]) -> Iterator[Device]:
    yield pair[1]
    print(pair[1].end_commands())


@pytest.fixture(scope="session")
def homes(rig: Rig, pair: tuple[Device, Device]) -> None:
    """Gives each device Wi-Fi, and an access point of its own that leads nowhere.

    Alice's profile connects by itself. Bob's does not, so only Earshot can bring it back.
    """
    routers = rig.host("routers", up=False)
    for number, device in enumerate(pair):
        air.add_wifi(device.host, "wlan0")
        device.start_network_manager()
        air.start_access_point(routers, f"wlan{number}", device.home_network)
    for device in pair:
        device.add_home_profile(connects_by_itself=device.name == "alice")


@pytest.fixture
def wifi(homes: None, alice: Device, bob: Device) -> None:
    """Both devices start on their home networks."""
    for device in (alice, bob):
        if device.network != device.home_network:
            device.run("nmcli", "connection", "up", device.home_network)
