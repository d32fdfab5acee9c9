"""`send --queue` and `outbox`. The model's own tests have the faults at every moment."""

import os

import pytest

from rig.faults import limit_rate
from steps import failure, finish, start, stop, texts, trust_each_other, wait_until
from transfers import differences, make_file, make_folder, names, wait_for_progress


@pytest.fixture
def service(alice, bob):
    trust_each_other(alice, bob)
    return start(alice, "serve")


def jobs(host):
    return finish(host, "outbox").events("job")


def wait_until_empty(host):
    wait_until(lambda: jobs(host) == [], "the outbox is empty")


@pytest.mark.parametrize("listener", ["serve", "receive", "chat", "ui"])
def test_jobs_outlast_a_kill_and_arrive_once_at_any_listener(alice, bob, service, listener):
    (alice.home / "note").write_text("hello")
    queued = finish(alice, "send", "BOB ", "--queue", "--text", "-", typed="two\nlines").events(
        "queued"
    )
    finish(alice, "send", "bob", "note", "--queue")
    service.kill()
    service.wait_for_exit()
    waiting = jobs(alice)
    assert [(job["peer"]["name"], job["state"]) for job in waiting] == [("bob", "waiting")] * 2
    assert waiting[0]["id"] == queued[0]["id"]
    outbox = alice.home / ".local/share/earshot/outbox.sqlite"
    stored = outbox.read_bytes()

    receiver = start(bob, listener, "--to", "inbox")
    for _ in range(2):
        # The second time, the sender has lost its note of the first.
        outbox.write_bytes(stored)
        service = start(alice, "serve")
        wait_until_empty(alice)
        stop(service)
    assert names(bob.home / "inbox") == ["note"]
    stop(receiver)
    kept = [each["text"] for each in finish(bob, "history", "lines").events("entry")]
    assert (kept if listener == "ui" else texts(receiver)) == ["two\nlines"]


@pytest.mark.parametrize("victim", ["sender", "receiver"])
def test_a_transfer_that_is_killed_goes_on_from_where_it_was(alice, bob, service, victim):
    source = make_file(alice.home / "film", 24 << 20)
    limit_rate(alice, megabits_per_second=40)
    receiver = start(bob, "serve", "--to", "inbox")
    finish(alice, "send", "bob", "film", "--queue")
    wait_for_progress(receiver, 8 << 20)
    killed = service if victim == "sender" else receiver
    killed.kill()
    killed.wait_for_exit()
    if victim == "sender":
        start(alice, "serve")
    else:
        receiver = start(bob, "serve", "--to", "inbox")
    assert receiver.wait_for_event("received")["resumedBytes"] > 0
    wait_until_empty(alice)
    assert differences(source, bob.home / "inbox/film") == []
    assert names(bob.home / "inbox") == ["film"]


def test_a_job_goes_to_several_devices_and_one_can_be_cancelled(rig, alice, bob, service):
    carol = rig.host("carol")
    trust_each_other(alice, carol)
    assert (
        failure(alice, "send", "bob", "--also", "eve", "--queue", "--text", "x")["code"]
        == "notPaired"
    )
    assert failure(alice, "send", "bob", "missing", "--queue")["code"] == "storage"
    finish(alice, "send", "bob", "--also", "carol", "--queue", "--text", "first")
    finish(alice, "send", "bob", "--also", "carol", "--queue", "--text", "second")
    finish(alice, "outbox", "--cancel", jobs(alice)[0]["id"][:8].upper())
    stop(service)
    assert failure(alice, "send", "bob", "--queue", "--text", "x")["code"] == "noService"
    finish(alice, "outbox", "--cancel", jobs(alice)[2]["id"])
    assert failure(alice, "outbox", "--cancel", "0")["code"] == "notFound"

    receivers = [start(host, "receive") for host in (bob, carol)]
    start(alice, "serve")
    wait_until_empty(alice)
    for receiver in receivers:
        stop(receiver)
    assert [texts(receiver) for receiver in receivers] == [["second"], ["first"]]
    statuses = [each["status"] for each in finish(alice, "history").events("entry")]
    assert statuses == ["cancelled", "delivered", "delivered", "cancelled"]


def test_a_job_that_is_declined_stays_until_it_is_retried(alice, bob, service):
    make_file(alice.home / "film", 4096)
    receiver = start(bob, "receive", "--max-size", "1K")
    finish(alice, "send", "bob", "film", "--queue")
    wait_until(lambda: jobs(alice)[0]["state"] == "failed", "the job has failed")
    assert "at most 1.0 KiB" in jobs(alice)[0]["problem"]
    stop(receiver)
    receiver = start(bob, "receive")
    finish(alice, "outbox", "--retry", jobs(alice)[0]["id"])
    receiver.wait_for_event("received")


def test_many_jobs_go_both_ways_at_once(alice, bob, service):
    files = [f"file{number}" for number in range(6)]
    for sender, receiver in [(alice, bob), (bob, alice)]:
        for name in files:
            make_file(sender.home / name, 100_000)
            finish(sender, "send", receiver.name, name, "--queue")
            finish(sender, "send", receiver.name, "--text", name, "--queue")
        if sender is alice:
            stop(service)
            other = start(bob, "serve")
    service = start(alice, "serve")
    for host in (alice, bob):
        wait_until_empty(host)
    for host, process in [(alice, service), (bob, other)]:
        stop(process)
        assert names(host.home / "Downloads") == files
        assert texts(process) == files


def test_a_job_with_a_skipped_entry_stays_and_its_retry_makes_no_second_copy(alice, bob, service):
    make_folder(alice.home / "trip", files=2, size=10)
    os.mkfifo(alice.home / "trip/pipe")
    start(bob, "receive", "--to", "inbox")
    finish(alice, "send", "bob", "trip", "--queue")
    wait_until(lambda: jobs(alice)[0]["state"] == "failed", "the job has failed")
    assert "trip/pipe" in jobs(alice)[0]["problem"]
    (alice.home / "trip/pipe").unlink()
    finish(alice, "outbox", "--retry", "Bob")
    wait_until_empty(alice)
    assert names(bob.home / "inbox") == ["trip"]
