"""The log, and the figures of each link."""

import json

import pytest

from rig import faults
from steps import join, listen, open_dumb_chat, ready, shell
from web import serve


def test_verbose_tells_why_a_dial_failed_before_the_command_ends(alice, bob):
    sender = alice.earshot("ping", f"{bob.ipv4}:4000", "--verbose")
    sender.wait_for_exit(1)
    (line,) = [line for line in sender.stderr.splitlines() if "dial failed" in line]
    assert f"address={bob.ipv4}:4000" in line
    assert 'why="nothing listens on that port"' in line
    assert sender.stdout == ""


@pytest.mark.parametrize(
    ("value", "levels"),
    [
        ("", set()),
        ("error", set()),
        (" Info\r", {"info"}),
        ("TRACE", {"info", "debug", "trace"}),
        ("loud", {"error"}),
    ],
)
def test_the_variable_sets_the_level(alice, bob, value, levels):
    listener = listen(bob)
    sender = alice.earshot("chat", "bob", "--json", environment={"EARSHOT_LOG": value})
    sender.write_line("hunter2")
    sender.close_input()
    sender.wait_for_exit(0)
    assert {line.split()[1] for line in sender.stderr.splitlines() if " alice: " in line} == levels
    assert "hunter2" not in sender.stderr
    assert ready(listener)["id"] not in sender.stderr


def test_a_reconnection_can_be_followed_in_the_log(alice, bob):
    listener = listen(bob)
    sender = join(alice, listener, "--verbose")
    with faults.partition(alice, bob):
        sender.wait_for_text('why="nothing has come for 5 s"')
        sender.wait_for_text("to=resume")
    sender.wait_for_text("link resumed")


def test_a_log_that_nobody_reads_stops_nothing(alice, bob):
    listener = listen(bob)
    line = "seq 30000 | EARSHOT_LOG=trace earshot chat bob 2> >(exec sleep 60)"
    shell(alice, line)
    for number in ("10000", "20000", "30000"):
        listener.wait_for_event("message", text=number)


def test_a_pipes_log_is_json_where_its_events_are(alice, bob):
    sender = alice.earshot("pipe", f"{bob.ipv4}:4000", "--verbose", "--json")
    sender.wait_for_exit(1)
    assert "log" in {json.loads(line)["event"] for line in sender.stderr.splitlines()}


def test_members_shows_each_link(alice, bob):
    listen(bob)
    person = open_dumb_chat(alice, "bob")
    person.wait_for_text("joined.")
    person.write_line("/members")
    person.wait_for_text("not paired): network, round trip ")


def test_the_page_is_told_of_each_link(alice, bob):
    _, owner = serve(alice, "--accept", "all")
    news = owner.events()
    member = listen(bob, "alice")
    assert next(news.each("links"))[ready(member)["id"]].startswith("network, round trip ")
