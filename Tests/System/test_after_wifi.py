"""What a temporary Wi-Fi network leaves behind, with a stand-in for NetworkManager."""

import signal

import pytest

from rig import network_manager
from rig.tools import earshot_binary


def host_and_end(hotspot, status=0):
    hotspot.wait_for_event("hotspot")
    hotspot.send_signal(signal.SIGINT)
    hotspot.wait_for_exit(status)
    return hotspot


def activations(manager, last):
    """Those from the temporary network on."""
    manager.wait_for_event("activated", name="temporary")
    manager.wait_for_text(f'"{last}"', count=2)
    names = [event["name"] for event in manager.events("activated")]
    return names[names.index("temporary") :]


def test_a_vpn_is_started_again_once_the_earlier_network_is_back(alice):
    manager = network_manager.start(alice, vpn="up")
    host_and_end(alice.earshot("hotspot", "--json"))
    assert activations(manager, "office") == ["temporary", "home", "office"]


def test_a_vpn_that_was_off_stays_off(alice):
    manager = network_manager.start(alice, vpn="down")
    host_and_end(alice.earshot("hotspot", "--json"))
    assert activations(manager, "home") == ["temporary", "home"]


def test_a_vpn_that_does_not_come_back_is_an_error_that_names_it(alice):
    network_manager.start(alice, vpn="fragile")
    (error,) = host_and_end(alice.earshot("hotspot", "--json"), status=1).events("error")
    assert '"office"' in error["message"]


def forwarding(host):
    return host.run("sh", "-c", "grep . /proc/sys/net/ipv4/conf/*/[af]*")


@pytest.mark.parametrize(
    ("setting", "value"), [("ip_forward", 0), ("ip_forward", 1), ("conf/eth0/forwarding", 1)]
)
def test_ip_forwarding_is_as_it_was_before_the_hotspot(alice, setting, value):
    network_manager.start(alice, vpn="down")
    alice.namespace.set_sysctl(f"net/ipv4/{setting}", value)
    before = forwarding(alice)
    hotspot = host_and_end(alice.earshot("hotspot", "--json"))
    assert forwarding(alice) == before
    assert not hotspot.events("warning", code="forwarding")


def test_a_user_who_may_not_switch_forwarding_off_is_told_how(alice):
    network_manager.start(alice, vpn="down")
    alice.namespace.set_sysctl("net/ipv4/ip_forward", 0)
    script = 'mount --bind -o ro /proc/sys /proc/sys && exec "$0" hotspot --json'
    hotspot = host_and_end(alice.start("unshare", "--mount", "sh", "-c", script, earshot_binary()))
    (warning,) = hotspot.events("warning", code="forwarding")
    assert "net.ipv4.ip_forward=0" in warning["message"]
