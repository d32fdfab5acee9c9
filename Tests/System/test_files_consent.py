"""Who may send what and where it goes, and what a person at a terminal sees of it."""

import re
import signal

import pytest

from rig import faults
from steps import failure, join, listen, pair, peer_id, peer_names, start, talk
from transfers import (
    KIB,
    MIB,
    differences,
    make_file,
    make_folder,
    names,
    receive,
    send,
    wait_for_progress,
    wait_until_sent,
)

QUESTION = "Accept? [y/n]"
BAR = re.compile(r"\[#*-+\] \d+%  [\d.]+ \w+ of 12\.0 MiB  [\d.]+ \w+/s  [^\r\n]+ left")


@pytest.fixture
def notes(alice):
    return make_file(alice.home / "notes.txt", 2 * KIB)


@pytest.fixture
def downloads(bob):
    return bob.home / "Downloads"


def on_terminal(host, *arguments):
    # With no status to redraw, each prompt is shown once.
    process = host.earshot(*arguments, terminal=True, environment={"TERM": "dumb"})
    process.wait_for_text("earshot://")
    return process


def test_one_prompt_shows_who_sends_what_and_how_much(alice, bob, notes, downloads):
    photos = make_folder(alice.home / "photos", files=3, size=KIB)
    receiver = on_terminal(bob, "receive", "--once")
    sender = send(alice, bob, notes, photos)
    receiver.wait_for_text(QUESTION)
    (prompt,) = (line for line in receiver.stdout.splitlines() if QUESTION in line)
    for part in ("alice", "not paired", "4 files", "5.0 KiB", '"notes.txt"', '"photos"'):
        assert prompt.count(part) == 1, part
    assert peer_id(alice)[:4] in prompt
    assert names(downloads) == []
    receiver.write_line("y")
    wait_until_sent(sender)
    receiver.wait_for_exit(0)
    assert receiver.stdout.count(QUESTION) == 1
    assert differences(notes, downloads / "notes.txt") == []
    assert differences(photos, downloads / "photos") == []


def test_no_declines_and_each_later_send_prompts_again(alice, bob, notes, downloads):
    receiver = on_terminal(bob, "receive")
    for count, answer in enumerate("nyn", start=1):
        sender = send(alice, bob, notes)
        receiver.wait_for_text(QUESTION, count=count)
        receiver.write_line(answer)
        sender.wait_for_exit(0 if answer == "y" else 1)
        assert len(sender.events("error", code="declined")) == (answer == "n")
    assert names(downloads) == ["notes.txt"]


def test_with_no_terminal_a_stranger_is_declined_until_it_is_paired(alice, bob, notes, downloads):
    receiver = start(bob, "receive")
    receiver.write_line("y")
    assert failure(alice, "send", "bob", notes)["code"] == "declined"
    warning = receiver.wait_for_event("warning", code="declined")
    assert f"earshot trust {peer_id(alice)}" in warning["message"]
    assert names(downloads) == []
    pair(bob, alice)
    wait_until_sent(send(alice, bob, notes))
    assert differences(notes, downloads / "notes.txt") == []


def test_ctrl_c_at_the_prompt_is_a_failure_on_both_sides(alice, bob, notes, downloads):
    receiver = on_terminal(bob, "receive", "--once")
    sender = send(alice, bob, notes)
    receiver.wait_for_text(QUESTION)
    sender.send_signal(signal.SIGINT)
    sender.wait_for_exit(1)
    receiver.wait_for_text("is withdrawn")
    sender = send(alice, bob, notes)
    receiver.wait_for_text(QUESTION, count=2)
    receiver.write("\x03")
    for process in (receiver, sender):
        process.wait_for_exit(1)
    assert names(downloads) == []


def test_a_terminal_shows_a_bar_with_rate_and_time_left_and_then_a_summary(alice, bob):
    source = make_file(alice.home / "film", 12 * MIB)
    receiver = on_terminal(bob, "receive", "--once", "--accept", "all")
    with faults.limit_rate(alice, megabits_per_second=8):
        sender = alice.earshot("send", "bob", source, terminal=True)
        for process in (sender, receiver):
            process.wait_for_text(" left")
    for process, verb in ((sender, "Sent"), (receiver, "Received")):
        process.wait_for_exit(0)
        assert BAR.search(process.stdout)
        assert f"{verb} 1 file (12.0 MiB)" in process.stdout


def test_with_no_terminal_there_is_a_summary_and_no_bar(alice, bob, notes, downloads):
    receive(bob, downloads)
    sender = alice.earshot("send", "bob", notes)
    sender.wait_for_exit(0)
    assert sender.stdout.startswith("Sent 1 file (2.0 KiB) to bob")
    assert set(sender.stdout + sender.stderr).isdisjoint("\r\x1b%")


def test_a_files_name_cannot_control_the_terminal(alice, bob):
    source = make_file(alice.home / "\x1b]0;title\a\x9b31m\u202eend", KIB)
    receiver = on_terminal(bob, "receive", "--once")
    send(alice, bob, source)
    receiver.wait_for_text(QUESTION)
    receiver.write_line("y")
    receiver.wait_for_exit(0)
    assert "31m" in receiver.stdout
    assert "\x1b]" not in receiver.stdout
    assert set(receiver.stdout).isdisjoint("\a\x9b\u202e")


def test_max_size_declines_one_byte_more_and_once_waits_for_an_accepted_offer(
    alice, bob, notes, downloads
):
    receiver = receive(bob, downloads, "--once", "--max-size", "2K")
    error = failure(alice, "send", "bob", notes, make_file(alice.home / "byte", 1))
    assert error["code"] == "declined"
    assert "2.0 KiB" in error["message"]
    wait_until_sent(send(alice, bob, notes))
    receiver.wait_for_exit(0)
    (received,) = receiver.events("received", peer={"name": "alice"}, files=1, bytes=2 * KIB)
    assert received["paths"] == [str(downloads / "notes.txt")]
    assert names(downloads) == ["notes.txt"]


def test_once_declines_a_second_sender_meanwhile(rig, alice, bob, notes, downloads):
    receiver = receive(bob, downloads, "--once")
    with faults.limit_rate(alice, megabits_per_second=3):
        sender = send(alice, bob, make_file(alice.home / "film", 12 * MIB))
        wait_for_progress(receiver)
        assert failure(rig.host("carol"), "send", "bob", notes)["code"] == "declined"
    wait_until_sent(sender)
    receiver.wait_for_exit(0)
    assert names(downloads) == ["film"]


@pytest.mark.parametrize("folder", ["Downloads", "Téléchargements"])
def test_files_go_to_the_desktops_downloads_folder_which_is_named(alice, bob, notes, folder):
    if folder != "Downloads":
        settings = make_file(bob.home / ".config/user-dirs.dirs", 0)
        settings.write_text(f'XDG_DOWNLOAD_DIR="$HOME/{folder}"\n', encoding="utf-8")
    receiver = bob.earshot("receive", "--accept", "all")
    receiver.wait_for_text(f"Receiving into {bob.home / folder}")
    wait_until_sent(send(alice, bob, notes))
    assert differences(notes, bob.home / folder / "notes.txt") == []


def test_a_chat_takes_files_and_the_sender_never_joins_it(rig, alice, bob, notes, downloads):
    chat = listen(bob)
    member = join(rig.host("carol"), chat)
    wait_until_sent(send(alice, bob, notes))
    chat.wait_for_event("received", peer={"name": "alice"})
    assert differences(notes, downloads / "notes.txt") == []
    talk(chat, member)
    assert (peer_names(chat, "joined"), peer_names(member, "joined")) == (["carol"], ["bob"])
    assert chat.events("left") == member.events("left") == []


def test_accepting_a_send_in_a_chat_does_not_make_a_member(alice, bob, notes, downloads):
    chat = on_terminal(bob, "chat")
    sender = send(alice, bob, notes)
    chat.wait_for_text('wants to send 1 file, 2.0 KiB: "notes.txt"')
    chat.write_line("/accept")
    wait_until_sent(sender)
    chat.write_line("/members")
    chat.wait_for_text("Nobody is here")
    assert "joined" not in chat.stdout
    assert chat.stdout.count("wants to") == 1
    assert differences(notes, downloads / "notes.txt") == []


def test_a_chat_members_files_need_consent_of_their_own(alice, bob, downloads):
    source = make_file(alice.home / "my notes.txt", 2 * KIB)
    chat = on_terminal(bob, "chat")
    member = alice.earshot("chat", "bob", "--json", terminal=True)
    chat.wait_for_text("wants to chat")
    chat.write_line("/accept")
    member.wait_for_event("joined")
    prompt = 'wants to send 1 file, 2.0 KiB: "my notes.txt"'

    member.write_line("/send '~/my notes.txt'")
    chat.wait_for_text(prompt)
    chat.write_line("/decline")
    member.wait_for_event("error", code="declined")
    assert list(bob.home.rglob("*notes*")) == []

    member.write_line(r"/send my\ notes.txt")
    chat.wait_for_text(prompt, count=2)
    chat.write_line("/accept")
    member.wait_for_event("sent")
    assert differences(source, downloads / source.name) == []
