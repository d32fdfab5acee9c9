"""`earshot pipe` passes bytes unchanged, and never takes a cut for an end."""

import json
import os
import signal

import pytest

from steps import failure, shell, start
from transfers import KIB, MIB, differences, make_file, make_folder


def joined_pipes(alice, bob):
    waiting = start(bob, "pipe", "--accept", "all")
    calling = alice.earshot("pipe", "bob", "--json")
    for process in (waiting, calling):
        process.wait_for_event("joined")
    return {"waiting": waiting, "calling": calling}


def test_tar_crosses_a_pipe_that_is_accepted_on_the_terminal(alice, bob):
    source = make_folder(alice.home / "photos", files=100, size=50 * KIB)
    waiting = shell(bob, "earshot pipe | tar x", terminal=True)
    waiting.wait_for_text("earshot://")
    calling = shell(alice, "tar c photos | earshot pipe bob")
    waiting.wait_for_text("Accept? [y/n]")
    waiting.write_line("y")
    for process in (calling, waiting):
        process.wait_for_exit(0)
    assert calling.stdout == ""
    assert differences(source, bob.home / "photos") == []


def test_many_bytes_cross_in_both_directions_at_once(alice, bob):
    sources = [make_file(host.home / "out", 16 * MIB) for host in (alice, bob)]
    waiting = shell(bob, "earshot pipe --accept all <out >in")
    waiting.wait_for_text("earshot://")
    for process in (shell(alice, "earshot pipe bob <out >in"), waiting):
        process.wait_for_exit(0)
    assert differences(sources[0], bob.home / "in") == []
    assert differences(sources[1], alice.home / "in") == []


def test_the_end_of_input_closes_only_its_own_direction(alice, bob):
    # sort answers only after the end of its input.
    waiting = shell(bob, "mkfifo back; earshot pipe --accept all <back | sort >back")
    waiting.wait_for_text("earshot://")
    calling = alice.earshot("pipe", "bob")
    calling.write("pear\napple\n")
    calling.close_input()
    for process in (calling, waiting):
        process.wait_for_exit(0)
    assert calling.stdout == "apple\npear\n"


def test_json_goes_to_standard_error_and_the_bytes_stay_as_they_are(alice, bob):
    pipes = list(joined_pipes(alice, bob).values())
    data = [os.urandom(100 * KIB) for _ in pipes]
    for process, each in zip(pipes, data, strict=True):
        process.write(each)
        process.close_input()
    for process, each in zip(pipes, reversed(data), strict=True):
        process.wait_for_exit(0)
        assert process.stdout_bytes == each
        assert all("event" in json.loads(line) for line in process.stderr.splitlines())


@pytest.mark.parametrize(("stopped", "other"), [("waiting", "calling"), ("calling", "waiting")])
def test_ctrl_c_fails_both_sides(alice, bob, stopped, other):
    pipes = joined_pipes(alice, bob)
    pipes[stopped].write("half")
    pipes[other].wait_for_text("half")
    pipes[other].close_input()
    pipes[stopped].send_signal(signal.SIGINT)
    for process in pipes.values():
        process.wait_for_exit(1)
    assert len(pipes[other].events("error")) == 1


@pytest.mark.parametrize(("killed", "other"), [("waiting", "calling"), ("calling", "waiting")])
def test_a_kill_fails_the_other_side(alice, bob, killed, other):
    pipes = joined_pipes(alice, bob)
    pipes[killed].write("half")
    pipes[other].wait_for_text("half")
    pipes[other].close_input()
    pipes[killed].kill()
    pipes[other].wait_for_exit(1)
    assert len(pipes[other].events("error")) == 1
    assert pipes[other].stdout == "half"


@pytest.mark.parametrize("output", ["| head -c 1", ">/dev/full"], ids=["closed", "full"])
def test_output_that_takes_no_more_fails_both_sides(alice, bob, output):
    make_file(alice.home / "film", 8 * MIB)
    waiting = shell(bob, f"earshot pipe --accept all </dev/null {output}")
    waiting.wait_for_text("earshot://")
    calling = shell(alice, "earshot pipe bob <film")
    for process in (calling, waiting):
        process.wait_for_exit(1)
        assert "Cannot write to standard output" in process.stderr


def test_with_no_terminal_a_stranger_is_declined_and_gets_no_bytes(alice, bob):
    waiting = start(bob, "pipe")
    waiting.write("y\nprivate\n")
    assert failure(alice, "pipe", "bob")["code"] == "declined"
    assert alice.processes[-1].stdout == waiting.stdout == ""
