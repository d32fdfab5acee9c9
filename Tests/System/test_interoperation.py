"""Other people's mDNS and TLS programs understand us, and we understand them."""

import signal

import pytest

from rig import Avahi, python_zeroconf
from steps import SERVICE_TYPE, finish, listen, peer, ready

LAMP = {"id": "ab" * 32, "name": "Lamp"}
LAMP_TXT = {"es.v": "1", "es.id": LAMP["id"], "es.in": "cd" * 16, "es.n": "Lamp", "room": "hall"}
CERTIFICATE = ["-cert", "client.pem", "-key", "client.key"]
ALPN = ["-alpn", "earshot/1"]


def test_avahi_resolves_our_advertisement(rig):
    alice = rig.host("alice")
    browser = Avahi(rig.host("bob")).browse(SERVICE_TYPE)
    listener = listen(alice)
    browser.wait_for_text(f";{alice.ipv4};{ready(listener)['port']};")
    for entry in ("es.v=1", "es.n=alice", f"es.id={peer(listener)['id']}", "chat=1"):
        browser.wait_for_text(f'"{entry}"')
    listener.send_signal(signal.SIGTERM)
    browser.wait_for_text("-;eth0;")


def test_zeroconf_resolves_our_advertisement(rig):
    alice = rig.host("alice")
    listener = listen(alice)
    browser = python_zeroconf.browse(rig.host("bob"), SERVICE_TYPE)
    txt = {"es.v": "1", "es.n": "alice", "es.id": peer(listener)["id"], "chat": "1"}
    found = browser.wait_for_event("found", port=ready(listener)["port"], txt=txt)
    assert alice.ipv4 in found["addresses"]
    listener.send_signal(signal.SIGTERM)
    browser.wait_for_event("lost", name=found["name"])


@pytest.mark.parametrize("program", ["avahi", "zeroconf"])
def test_we_resolve_an_advertisement_of(rig, program):
    alice = rig.host("alice")
    if program == "avahi":
        Avahi(alice).publish("Lamp", SERVICE_TYPE, 4001, LAMP_TXT)
    else:
        python_zeroconf.publish(alice, "Lamp", SERVICE_TYPE, 4001, LAMP_TXT)
    watcher = rig.host("bob").earshot("peers", "--watch", "--json")
    found = watcher.wait_for_event("found", peer=LAMP)
    assert found["info"] == {"room": "hall"}
    assert {f"{alice.ipv4}:4001", f"[{alice.ipv6}%eth0]:4001"} & set(found["addresses"])


def start_openssl(rig, *options):
    alice, bob = rig.host("alice"), rig.host("bob")
    listen(alice, "--port", "4567")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=client"
    bob.run("openssl", *request.split(), "-keyout", "client.key", "-out", "client.pem")
    return bob, bob.start("openssl", "s_client", "-connect", f"{alice.ipv4}:4567", *options)


def test_openssl_completes_the_handshake(rig):
    _, client = start_openssl(rig, *CERTIFICATE, *ALPN)
    client.wait_for_text("ALPN protocol: earshot/1")
    client.wait_for_text("New, TLSv1.3")
    client.close_input()
    client.wait_for_exit(0)
    assert "alert" not in client.stderr


@pytest.mark.parametrize(
    ("options", "alert"),
    [
        ([*CERTIFICATE, *ALPN, "-tls1_2"], "alert protocol version"),
        (ALPN, "alert certificate required"),
        ([*CERTIFICATE, "-alpn", "h2"], "alert no application protocol"),
    ],
    ids=["TLS 1.2", "no certificate", "another ALPN"],
)
def test_a_handshake_is_refused_with(rig, options, alert):
    bob, client = start_openssl(rig, *options)
    client.wait_for_exit(1)
    assert alert in client.stderr
    finish(bob, "ping", "alice", "--count", "1")
