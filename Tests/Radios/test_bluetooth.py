"""Two devices that have Bluetooth, and no network in common."""

import os
import threading

from air import PATIENCE
from moves import chat, expect, finish, has_arrived, paths, send, start, talk
from steps import texts
from transfers import KIB, MIB, make_file


def test_chat_and_a_file_over_bluetooth_alone(alice, bob, figure):
    listening = start(bob, "chat", "--accept", "all", "--to", bob.home / "in")
    calling = start(alice, "chat", "bob", "--timeout", str(PATIENCE))
    joined = expect(calling, "joined", peer={"name": "bob"})
    figure("from ready to joined", joined.time - calling.events("ready")[0].time)
    talk(calling, listening)

    file = make_file(alice.home / "file", MIB)
    sender = finish(send(alice, bob, file))
    figure("1 MiB", expect(sender, "sent").time - expect(sender, "path").time)
    assert has_arrived(file, bob)
    talk(calling, listening)
    assert paths(calling) == paths(sender) == ["bluetooth"]
    for process in (calling, listening, sender):
        assert not process.events("interrupted")
    calling.close_input()
    finish(calling)
    expect(listening, "left", reason="left")
    assert "Device" not in bob.run("bluetoothctl", "devices", "Paired")


def test_a_stream_crosses_in_both_directions(alice, bob):
    waiting = start(bob, "pipe", "--accept", "all")
    calling = alice.earshot("pipe", "bob", "--json", "--timeout", str(PATIENCE))
    data = {process: os.urandom(100 * KIB) for process in (waiting, calling)}
    for process, each in data.items():
        process.write(each, timeout=PATIENCE)
        process.close_input()
    assert finish(waiting).stdout_bytes == data[calling]
    assert finish(calling).stdout_bytes == data[waiting]


def test_a_link_moves_to_ip_and_back_under_numbered_messages(alice, bob, cable, figure):
    both = chat(alice, bob)
    lines: list[str] = []
    is_done = threading.Event()

    def count():
        while not is_done.wait(0.05) and len(lines) < 10_000:
            lines.append(str(len(lines)))
            for process in both:
                process.write_line(lines[-1])

    def wait_for_more_lines():
        line = str(len(lines) + 10)
        for process in both:
            expect(process, "message", text=line)

    counter = threading.Thread(target=count)
    counter.start()
    try:
        for path in ("network", "bluetooth") * 2:
            wait_for_more_lines()
            changed = cable.connect() if path == "network" else cable.cut()
            figure(
                f"to {path}", max(expect(each, "path", path=path).time for each in both) - changed
            )
        wait_for_more_lines()
    finally:
        is_done.set()
        counter.join()
    for process in both:
        process.write_line("last")
    for process in both:
        expect(process, "message", text="last")
        assert texts(process) == [*lines, "last"]
        assert len(process.events("joined")) == 1
        assert not process.events("left")


def test_a_device_on_both_paths_is_one_peer(alice, bob, cable):
    cable.connect()
    start(bob, "chat")
    doctor = finish(alice.earshot("doctor", "--json"))
    expect(doctor, "bluetooth", used=True)
    (device,) = doctor.events("device")
    assert {route["address"].startswith("ble-") for route in device["routes"]} == {True, False}


def test_it_needs_no_root(alice, bob):
    listening = bob.earshot_as_nobody("chat", "--accept", "all", "--name", "bob", "--json")
    expect(listening, "ready")
    calling = start(alice, "chat", "bob", "--timeout", str(PATIENCE))
    expect(calling, "path", path="bluetooth")
    talk(calling, listening)
    bob.end_commands()

    listening = start(alice, "chat", "--accept", "all", "--name", "other")
    calling = bob.earshot_as_nobody("chat", "other", "--timeout", str(PATIENCE), "--json")
    expect(calling, "path", path="bluetooth")
    talk(calling, listening)


def test_only_those_that_show_this_service_are_found(alice, bob):
    watcher = alice.earshot("peers", "--watch", "--json")
    other_watcher = alice.earshot("peers", "--watch", "--service", "other", "--json")
    start(bob, "chat", "--name", "hidden", "--hidden")
    start(bob, "chat", "--name", "off", "--no-bluetooth")
    start(bob, "chat", "--name", "confined", "--interface", "lo")
    start(bob, "chat", "--name", "foreign", "--service", "other")
    expect(other_watcher, "found", peer={"name": "foreign"})
    shown = start(bob, "chat", "--name", "shown")
    found = expect(watcher, "found", peer={"name": "shown"})
    assert found["info"]["chat"] == "1"

    shown.kill()
    expect(watcher, "lost", peer={"name": "shown"})
    assert len(watcher.events("found")) == len(other_watcher.events("found")) == 1
