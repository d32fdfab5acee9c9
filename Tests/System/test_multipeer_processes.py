"""What MultipeerConnectivity does when peer IDs are claimed twice, and when processes end."""

import os
import re
from pathlib import Path

import pytest

import callers
from rig import faults
from steps import wait_until

pytestmark = pytest.mark.xdist_group("callers")


@pytest.fixture
def start(tmp_path_factory, tmp_path):
    """Starts an app. Apps of one name have one peer ID, and apps on one host have one key."""
    program = callers.build(tmp_path_factory.getbasetemp()) / "Puppet"

    def start(host, name, *commands):
        temporary_folder(host).mkdir(exist_ok=True)
        environment = {"TMPDIR": str(temporary_folder(host))}
        app = host.start(program, tmp_path / name, environment=environment)
        app.wait_for_text("ready")
        for command in commands:
            app.write_line(command)
        return app

    return start


def temporary_folder(host):
    return host.home / "tmp"


def temporary_files(host):
    return [
        Path(folder, name) for folder, _, names in os.walk(temporary_folder(host)) for name in names
    ]


def invite_bob(start, host):
    alice = start(host, "alice", "browse")
    alice.wait_for_text("found bob")
    alice.write_line("invite bob")
    return alice


def connect(start, alices_host, bobs_host):
    bob = start(bobs_host, "bob", "advertise")
    alice = invite_bob(start, alices_host)
    alice.wait_for_text("bob is connected")
    bob.wait_for_text("alice is connected")
    return alice, bob


def states_of_alice(app):
    return re.findall(r"alice is (\w+)", app.stdout)


def sparse_file(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path.as_uri()


@pytest.mark.parametrize("has_same_key", [True, False], ids=["same key", "other key"])
def test_a_newcomer_with_a_members_id_is_refused_and_the_member_stays(rig, start, has_same_key):
    one, two, three = rig.hosts(3)
    alice, bob = connect(start, one, two)
    newcomer = invite_bob(start, one if has_same_key else three)
    newcomer.wait_for_text("bob is notConnected")
    alice.write_line("say still me")
    bob.wait_for_text("alice says still me")
    assert states_of_alice(bob) == ["connecting", "connected"]
    assert "bob is connected" not in newcomer.stdout


@pytest.mark.parametrize("has_same_key", [True, False], ids=["same key", "other key"])
def test_a_killed_app_gets_back_in_with_its_id(rig, start, has_same_key):
    one, two, three = rig.hosts(3)
    alice, bob = connect(start, one, two)
    alice.kill()
    again = invite_bob(start, one if has_same_key else three)
    again.wait_for_text("bob is connected")
    again.write_line("say back")
    bob.wait_for_text("alice says back")
    assert states_of_alice(bob) == [
        "connecting",
        "connected",
        "notConnected",
        "connecting",
        "connected",
    ]


def test_an_advertisement_with_a_peers_id_does_not_make_a_browser_lose_that_peer(rig, start):
    one, two, three, four = rig.hosts(4)
    bob, alice = start(two, "bob", "advertise"), start(one, "alice", "browse")
    alice.wait_for_text("found bob")
    with faults.partition(two, four):
        start(three, "bob", "advertise")
        witness = start(four, "witness", "browse")
        witness.wait_for_text("found bob")
    witness.write_line("advertise")
    alice.wait_for_text("found witness")
    assert "lost" not in alice.stdout
    alice.write_line("invite bob")
    bob.wait_for_text("alice is connected")


def test_a_stopped_browser_can_invite_a_peer_that_has_restarted(rig, start):
    one, two = rig.hosts(2)
    bob, alice = start(two, "bob", "advertise"), start(one, "alice", "browse")
    alice.wait_for_text("found bob")
    alice.write_line("stop-browsing")
    alice.wait_for_text("did stop-browsing")
    bob.kill()
    start(two, "bob", "advertise")
    alice.write_line("invite bob")
    alice.wait_for_text("bob is connected")


def test_what_is_sent_just_before_an_exit_arrives(rig, start):
    alice, bob = connect(start, *rig.hosts(2))
    alice.write("send 50\nexit\n")
    alice.wait_for_exit(0)
    bob.wait_for_text("alice is notConnected")
    assert bob.stdout.count("alice says much") == 50


@pytest.mark.parametrize(("mebibytes", "megabits"), [(2, 2), (14, 8)])
def test_a_stream_crosses_a_slow_link_whole_before_the_goodbye(rig, start, mebibytes, megabits):
    one, two = rig.hosts(2)
    alice, bob = connect(start, one, two)
    with faults.limit_rate(one, megabits_per_second=megabits):
        alice.write(f"stream {mebibytes}\ndisconnect\nexit\n")
        bob.wait_for_text(" bytes", timeout=90)
    assert f"stream ended after {mebibytes << 20} bytes" in bob.stdout
    alice.wait_for_exit(0)


def test_messages_cross_a_slow_link_before_the_goodbye(rig, start):
    one, two = rig.hosts(2)
    alice, bob = connect(start, one, two)
    with faults.limit_rate(one, megabits_per_second=8):
        alice.write("send 14\ndisconnect\n")
        bob.wait_for_text("alice is notConnected", timeout=90)
    assert bob.stdout.count("alice says much") == 14


def test_a_frozen_peer_does_not_keep_an_app_from_exiting(rig, start):
    alice, bob = connect(start, *rig.hosts(2))
    bob.freeze()
    alice.write("send 50\nstream 8\nexit\n")
    alice.wait_for_exit(0, timeout=60)


def receive_one_and_a_half_resources(rig, start, tmp_path):
    one, two = rig.hosts(2)
    alice, bob = connect(start, one, two)
    alice.write_line(f"resource {sparse_file(tmp_path / 'small', 10)}")
    alice.wait_for_text("\nsent")
    alice.write_line(f"resource {sparse_file(tmp_path / 'huge', 2 << 30)}")
    wait_until(lambda: len(temporary_files(two)) > 1, "the second is arriving")
    alice.freeze()
    return bob, two


def test_no_temporary_file_is_left_after_an_exit(rig, start, tmp_path):
    bob, host = receive_one_and_a_half_resources(rig, start, tmp_path)
    bob.write_line("exit")
    bob.wait_for_exit(0)
    assert list(temporary_folder(host).iterdir()) == []


def test_the_next_start_removes_temporary_files_only_if_their_app_was_killed(rig, start, tmp_path):
    bob, host = receive_one_and_a_half_resources(rig, start, tmp_path)
    start(host, "carol")
    bob.kill()
    assert "small" in [file.name for file in temporary_files(host)]
    start(host, "bob")
    assert list(temporary_folder(host).iterdir()) == []


def test_nothing_is_left_once_the_app_has_moved_its_resource(rig, start, tmp_path):
    one, two = rig.hosts(2)
    alice, bob = connect(start, one, two)
    alice.write_line(f"resource {sparse_file(tmp_path / 'small', 10)}")
    bob.wait_for_text("/small\n")
    alice.wait_for_text("\nsent")
    Path(re.findall(r"received (.*)", bob.stdout)[0]).rename(two.home / "moved")
    wait_until(lambda: not list(temporary_folder(two).iterdir()), "the folder has gone")


def test_resources_that_the_app_leaves_take_up_a_gibibyte_at_most(rig, start, tmp_path):
    one, two = rig.hosts(2)
    alice, bob = connect(start, one, two)
    for name, size in [("oldest", 1 << 29), ("older", 1 << 29), ("newest", 1)]:
        alice.write_line(f"resource {sparse_file(tmp_path / name, size)}")
        bob.wait_for_text(f"/{name}\n", timeout=180)
    wait_until(lambda: len(temporary_files(two)) == 2, "one has gone")
    assert {file.name for file in temporary_files(two)} == {"older", "newest"}
    bob.write_line("exit")
    bob.wait_for_exit(0)


def test_a_download_that_breaks_off_leaves_nothing(rig, start):
    one, two = rig.hosts(2)
    alice, _ = connect(start, one, two)
    server = one.open_socket()
    server.bind(("127.0.0.1", 8080))
    server.listen()
    alice.write_line("resource http://127.0.0.1:8080/page")
    with server.accept()[0] as connection:
        connection.recv(4096)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nnot all")
    alice.wait_for_text("not sent")
    assert list(temporary_folder(one).iterdir()) == []
