"""What a device shows of itself in a TLS handshake, and to whom."""

import contextlib
import select
import socket
import ssl

import pytest

from rig import faults
from steps import failure, finish, join, listen, open_dumb_chat, pair, ready, talk
from web import serve


def connect(source, host, port):
    connection = source.open_socket()
    connection.connect((host.ipv4, port))
    return connection


def answer_to(hello, connection):
    """The first bytes that come back. None come from a listener that just hangs up."""
    connection.sendall(hello)
    with contextlib.suppress(ConnectionResetError):
        return connection.recv(4096)
    return b""


def plain_hello():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["earshot/1"])
    outgoing = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="any").do_handshake()
    return outgoing.read()


def listening_socket(host):
    listener = host.open_socket()
    listener.bind((host.ipv4, 0))
    listener.listen()
    return listener


def link_to(listener, device):
    address, port = listener.getsockname()
    return f"earshot://{device}:{port}/{address}"


def knock_for(device, dialler, catcher):
    """The ClientHello of a dialler that means this ID."""
    listener = listening_socket(catcher)
    dialler.earshot("ping", link_to(listener, device))
    connection, _ = listener.accept()
    with connection:
        head = connection.recv(5, socket.MSG_WAITALL)
        return head + connection.recv(int.from_bytes(head[3:], "big"), socket.MSG_WAITALL)


@pytest.mark.parametrize("way", ["option", "command", "page"])
def test_a_stranger_learns_nothing_from_a_hidden_device(alice, bob, way):
    port = 4000
    if way == "option":
        listen(alice, "--hidden", "--port", str(port))
    elif way == "command":
        person = open_dumb_chat(alice, "--port", str(port))
        person.write_line("/visible off")
        person.wait_for_text("is hidden")
    else:
        serve(alice, "--port", str(port))[1].do("visibility", isOn=False)
    assert answer_to(plain_hello(), connect(bob, alice, port)) == b""
    error = failure(bob, "ping", f"{alice.ipv4}:{port}")
    assert error["code"] == "unreachable"
    assert "hidden" in error["message"]
    doctor = bob.earshot("doctor", f"{alice.ipv4}:{port}")
    doctor.wait_for_exit()
    assert "as a hidden device does" in doctor.stdout
    assert "alice" not in doctor.stdout + doctor.stderr


def test_a_connection_that_was_opened_before_hiding_learns_nothing(alice, bob):
    process, owner = serve(alice)
    early = connect(bob, alice, ready(process)["port"])
    assert answer_to(plain_hello(), connect(bob, alice, ready(process)["port"])) != b""
    owner.do("visibility", isOn=False)
    assert answer_to(plain_hello(), early) == b""


def test_paired_devices_members_and_holders_of_the_link_get_through(rig, alice, bob):
    pair(alice, bob)
    hidden = listen(alice, "--hidden")
    finish(rig.host("carol"), "ping", ready(hidden)["link"], "--count", "1")
    member = join(bob, hidden)
    faults.block_incoming_connections(bob)
    bob.interface.change_address()
    talk(member, hidden)


def test_a_knock_works_once_unaltered_and_for_one_device(rig, alice, bob):
    hidden, eve = ready(listen(alice, "--hidden")), rig.host("eve")

    def answer(hello):
        return answer_to(hello, connect(eve, alice, hidden["port"]))

    assert answer(knock_for("ab" * 32, bob, eve)) == b""
    knock = knock_for(hidden["id"], bob, eve)
    assert bytes.fromhex(hidden["id"]) not in knock
    key_share = knock.rindex(b"\x00\x1d\x00\x20") + 4
    assert answer(knock[:key_share] + b"\x09" + bytes(31) + knock[key_share + 32 :]) == b""
    assert answer(knock) != b""
    assert answer(knock) == b""


def test_a_dial_that_was_recorded_before_hiding_is_no_knock(rig, alice, bob):
    process, owner = serve(alice)
    device, eve = ready(process), rig.host("eve")
    relay = listening_socket(eve)
    dialler = bob.earshot("ping", link_to(relay, device["id"]), "--count", "1")
    near, far = relay.accept()[0], connect(eve, alice, device["port"])
    head = near.recv(5, socket.MSG_WAITALL)
    hello = head + near.recv(int.from_bytes(head[3:], "big"), socket.MSG_WAITALL)
    far.sendall(hello)
    with contextlib.suppress(ConnectionError):
        while readable := select.select([near, far], [], [], 10)[0]:
            if not (chunk := readable[0].recv(4096)):
                break
            (far if readable[0] is near else near).sendall(chunk)
    dialler.wait_for_exit(0)
    owner.do("visibility", isOn=False)
    assert answer_to(hello, connect(eve, alice, device["port"])) == b""


def test_a_dialler_shows_no_certificate_to_another_key_than_it_means(alice, bob):
    key, certificate = bob.home / "key.pem", bob.home / "certificate.pem"
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=impostor"
    bob.run("openssl", *make.split(), "-keyout", key, "-out", certificate)
    serving = "s_server -port 4000 -alpn earshot/1 -Verify 1 -msg"
    impostor = bob.start("openssl", *serving.split(), "-key", key, "-cert", certificate)
    impostor.wait_for_text("ACCEPT")
    error = failure(alice, "ping", f"earshot://{'ab' * 32}:4000/{bob.ipv4}")
    assert error["code"] == "wrongIdentity"
    impostor.wait_for_text("ERROR")
    received = [line for line in impostor.stdout.splitlines() if line.startswith("<<<")]
    assert any("ClientHello" in line for line in received)
    assert not any("Certificate" in line for line in received)
