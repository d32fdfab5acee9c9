"""Fixtures for the tests on virtual radios. They run in the guest: see scripts/test-radios."""

from collections.abc import Callable, Iterator

import pytest

import air
from device import Cable, Device
from rig import Host, Rig, WaitError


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
def routers(rig: Rig, pair: tuple[Device, Device]) -> Host:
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
    return routers


@pytest.fixture
def wifi(routers: Host, alice: Device, bob: Device) -> None:
    """Both devices start on their home networks."""
    for device in (alice, bob):
        air.wait_until(device.has_only_home_profile, "an earlier test's network has gone")
        if device.network != device.home_network:
            device.run("nmcli", "connection", "up", device.home_network)


@pytest.fixture
def cable(alice: Device, bob: Device) -> Iterator[Cable]:
    cable = Cable(alice.host, bob.host)
    yield cable
    cable.remove()


@pytest.fixture
def figure(request: pytest.FixtureRequest) -> Callable[[str, float], None]:
    """Notes a time, for the report."""
    return lambda what, seconds: request.node.user_properties.append((what, seconds))


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """Shows failures and times at once, since the end of the run may be many minutes away."""
    if report.failed:
        print(f"\n{report.longreprtext}", flush=True)
    elif report.when == "call":
        for what, seconds in report.user_properties:
            print(f"\n{seconds:6.1f} s  {what}", end="", flush=True)
