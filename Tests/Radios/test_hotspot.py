"""`earshot hotspot`."""

import contextlib
import signal
import ssl
import time
from http.client import HTTPResponse
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from air import PATIENCE
from device import Cable
from moves import expect, finish, start

pytestmark = pytest.mark.usefixtures("wifi")


def host_hotspot(device):
    process = device.earshot("hotspot", "--json")
    return process, expect(process, "hotspot")


def command_lines():
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):  # It ended meanwhile.
            yield path.read_text()


def can_connect(client, server, address):
    listener = server.open_socket()
    listener.bind((address, 0))
    listener.listen()
    return client.open_socket().connect_ex(listener.getsockname()) == 0


def routing(device):
    commands = "ip rule; ip route; cat /proc/sys/net/ipv4/ip_forward; nft list ruleset"
    return device.run("sh", "-c", commands)


def open_guest_page(phone, device, address):
    guests = expect(start(device, "ui", "--guests"), "guests")
    urls = [urlsplit(each) for each in (guests["url"], *guests["otherURLs"])]
    (url,) = [each for each in urls if each.hostname == address]
    plain = phone.host.open_socket()
    plain.settimeout(PATIENCE)
    plain.connect((url.hostname, url.port))
    # As a guest does, it goes on past the warning about the certificate.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with context.wrap_socket(plain) as secure:
        secure.sendall(f"GET {url.path} HTTP/1.1\r\nHost: {url.netloc}\r\n\r\n".encode())
        with HTTPResponse(secure) as response:
            response.begin()
            return response.status, response.read().decode()


def test_a_phone_gets_an_address_and_reaches_the_guest_page_but_not_the_uplink(
    alice, bob, routers, figure
):
    uplink = Cable(alice.host, routers)
    uplink.connect()
    # A way back, so that nothing depends on NetworkManager's masquerading.
    routers.run("ip", "route", "replace", "default", "via", alice.host.ipv4)
    process, hotspot = host_hotspot(alice)
    figure("until the hotspot is up", hotspot.time - process.start_time)
    name, key = hotspot["name"], hotspot["key"]
    assert hotspot["qr"] == f"WIFI:T:WPA;S:{name};P:{key};;"
    assert not any(key in line for line in command_lines())
    assert not alice.run("ls", "/etc/NetworkManager/system-connections").count(name)
    assert not any(key in each.stdout + each.stderr for each in alice.services)

    settings = f"type wifi con-name phone ssid {name} wifi.hidden yes autoconnect no"
    security = f"wifi-sec.key-mgmt wpa-psk wifi-sec.proto rsn wifi-sec.psk {key} ipv4.may-fail no"
    bob.run("nmcli", "connection", "add", *settings.split(), *security.split())
    try:
        bob.run("nmcli", "connection", "up", "phone")
        status, page = open_guest_page(bob, alice, hotspot["address"])
        assert status == 200
        assert "guest.js" in page
        assert not can_connect(bob.host, routers, routers.ipv4)
        # It is the rule that keeps the phone in, and no accident of this network.
        alice.run("ip", "rule", "delete", "iif", "wlan0", "prohibit")
        assert can_connect(bob.host, routers, routers.ipv4), routing(alice) + routing(bob)
    finally:
        bob.run("nmcli", "connection", "delete", "phone")
        uplink.remove()


@pytest.mark.parametrize("name", ["alice", "bob"])
def test_ctrl_c_restores_the_network_before_the_exit(request, name):
    device = request.getfixturevalue(name)
    process, hotspot = host_hotspot(device)
    assert device.network == hotspot["name"]
    expect(finish(device.earshot("hotspot", "--json"), 1), "error", code="busy")
    process.send_signal(signal.SIGINT)
    finish(process)
    assert device.is_home
    assert "prohibit" not in device.run("ip", "rule")


@pytest.mark.parametrize("name", ["alice", "bob"])
def test_after_a_kill_network_manager_restores_the_network(request, name, figure):
    device = request.getfixturevalue(name)
    process, _ = host_hotspot(device)
    process.kill()
    killed = time.monotonic()
    device.wait_until_home()
    figure("from the kill to the earlier network", time.monotonic() - killed)


def test_a_checkpoint_restores_the_network_while_the_process_is_stopped(bob):
    process, _ = host_hotspot(bob)
    process.freeze()
    bob.wait_until_home()
    process.thaw()
    expect(finish(process, 1), "error", code="disconnected")
    assert bob.is_home


def test_a_network_that_the_person_chooses_meanwhile_stays(alice, bob):
    process, _ = host_hotspot(bob)
    settings = f"type wifi con-name chosen ssid {alice.home_network} wifi.hidden yes autoconnect no"
    addresses = "ipv4.method disabled ipv6.method link-local"
    bob.run("nmcli", "connection", "add", *settings.split(), *addresses.split())
    try:
        bob.run("nmcli", "connection", "up", "chosen")
        expect(finish(process, 1), "error", code="disconnected")
        assert bob.network == "chosen"
    finally:
        bob.run("nmcli", "connection", "delete", "chosen")


def test_without_dnsmasq_it_hosts_with_a_warning(alice):
    alice.host.namespace.bind(Path("/usr/bin/false"), "/usr/sbin/dnsmasq")
    try:
        process, hotspot = host_hotspot(alice)
    finally:
        alice.run("umount", "/usr/sbin/dnsmasq")
    assert hotspot["address"] is None
    expect(process, "warning", code="noAddresses")
    process.send_signal(signal.SIGINT)
    finish(process)
    assert alice.is_home


def test_a_user_with_no_permission_is_told(alice):
    process = finish(alice.earshot_as_nobody("hotspot", "--json"), 1)
    assert "does not let this user" in expect(process, "error", code="notPermitted")["message"]
    assert alice.is_home
