"""`earshot serve`, and the commands that attach to it."""

import signal
import stat

import pytest

from rig.tmux import PROMPT, Tmux
from rig.tools import earshot_binary
from steps import (
    failure,
    finish,
    join,
    listen,
    open_dumb_chat,
    peer,
    peer_id,
    ready,
    say,
    start,
    stop,
    texts,
    trust_each_other,
    wait_until,
)
from web import Client, knock


def history(host, *words):
    return [entry["text"] for entry in finish(host, "history", *words).events("entry")]


def test_the_service_takes_texts_and_files_and_keeps_them_in_the_history(alice, bob):
    service = start(bob, "serve", "--to", "inbox", "--accept", "all")
    (alice.home / "Trip.txt").write_text("hello")
    finish(alice, "send", "bob", "Trip.txt")
    finish(alice, "send", "bob", "--text", "Über\n100% sure")
    assert service.wait_for_event("received")["paths"] == [str(bob.home / "inbox/Trip.txt")]
    assert service.wait_for_event("message")["private"] is True
    assert history(bob, "üBER", "100%") == ["Über\n100% sure"]
    stop(service)
    assert finish(bob, "history", "trip").events("entry")[0]["names"] == ["Trip.txt"]
    assert history(bob, "1_0") == []


def test_the_history_marks_a_device_that_has_taken_a_paired_ones_name(rig, alice, bob):
    stranger = rig.host("stranger")
    trust_each_other(alice, bob)
    service = start(bob, "serve", "--to", "inbox", "--accept", "all")
    finish(alice, "send", "bob", "--text", "true")
    finish(stranger, "send", "bob", "--text", "false", "--name", "Alice")
    (stranger.home / "bill.txt").write_text("pay")
    finish(stranger, "send", "bob", "bill.txt", "--name", "alice")
    service.wait_for_event("received")
    mark = f"({peer_id(stranger)[:8]}, NOT the paired device of that name)"

    chat = open_dumb_chat(bob)
    chat.wait_for_text(f"Alice {mark}: false")
    stop(service)
    lines = bob.run(earshot_binary(), "history").splitlines()
    senders = [line.partition("  ")[2].partition(": ")[0] for line in lines]
    assert senders == ["alice", f"Alice {mark}", f"alice {mark}"]


def test_only_one_service_runs_and_a_killed_one_is_replaced(bob):
    home = bob.home / ("long" * 40)
    first = start(bob, "serve", "--home", home)
    assert stat.S_IMODE((home / "service.socket").stat().st_mode) == 0o600
    assert failure(bob, "serve", "--home", home)["code"] == "busy"
    finish(bob, "requests", "--home", home)
    first.kill()
    first.wait_for_exit()
    assert failure(bob, "requests", "--home", home)["code"] == "noService"
    start(bob, "serve", "--home", home)
    finish(bob, "requests", "--home", home)


def test_ui_shows_the_services_page_and_closing_it_stops_nothing(alice, bob):
    service = start(bob, "serve", "--to", "inbox", "--accept", "all")
    page = start(bob, "ui", "--to", bob.home / "inbox/", "--accept", "all", "--name", "bob")
    assert ready(page)["url"] == ready(service)["url"]
    stop(page)
    finish(alice, "send", "bob", "--text", "still there")
    attached = start(bob, "ui")
    stop(service)
    attached.wait_for_exit(1)
    assert "has stopped" in attached.stderr


@pytest.mark.parametrize("command", ["ui", "chat"])
@pytest.mark.parametrize(
    "option",
    [
        ("--to", "other"),
        ("--accept", "paired"),
        ("--hidden",),
        ("--name", "x"),
        ("--interface", "lo"),
        ("--max-size", "1M"),
    ],
)
def test_an_option_that_the_service_lacks_runs_alone(bob, command, option):
    service = start(bob, "serve")
    alone = start(bob, command, *option)
    assert ready(alone)["port"] != ready(service)["port"]
    alone.wait_for_text(f"does not run with that {option[0]}")


def test_a_piped_chat_talks_through_the_service_and_leaves_it_connected(alice, bob):
    service = start(bob, "serve", "--accept", "all")
    other = join(alice, service)
    lines = [f"line {number}" for number in range(3000)] + ["x" * 300_000]
    chat = finish(bob, "chat", typed="".join(f"{line}\n" for line in lines))
    assert ready(chat)["port"] == ready(service)["port"]
    other.wait_for_event("message", text=lines[-1])
    assert texts(other) == lines
    say(other, "nobody is looking", service)
    assert history(bob) == ["nobody is looking"]

    attached = start(bob, "chat")
    attached.wait_for_event("joined", peer=peer(other))
    say(other, "now somebody is", attached, service)
    assert other.events("left") == []


def test_an_attached_chat_fails_when_its_line_is_not_confirmed(alice, bob):
    start(bob, "serve")
    other = listen(alice)
    chat = join(bob, other, "--everyone")
    other.freeze()
    chat.write_line("never read")
    chat.close_input()
    other.kill()
    other.wait_for_exit()
    listen(alice)
    chat.wait_for_exit(1)
    assert chat.events("error")[0]["code"] == "unconfirmed"


def test_a_client_that_is_stopped_holds_nobody_up(alice, bob):
    start(bob, "serve", "--accept", "all")
    attached = start(bob, "chat")
    attached.freeze()
    finish(alice, "chat", "bob", typed=("x" * 1_000_000 + "\n") * 20)
    attached.thaw()
    attached.wait_for_exit(1)
    assert "too far behind" in attached.stderr
    assert len(history(bob)) == 20


def test_the_terminal_chat_attaches_shows_what_it_missed_and_leaves_its_work_behind(alice, bob):
    trust_each_other(alice, bob)
    start(bob, "serve")
    finish(alice, "send", "bob", "--text", "while you were out")
    (bob.home / "sub").mkdir()
    (bob.home / "sub/note").write_text("hello")
    screen = Tmux(bob)
    screen.enter(f"cd sub; {earshot_binary()} chat; echo status $?")
    screen.wait_for("alice: while you were out")
    stranger = alice.earshot(
        "send", "bob", "--text", "from a stranger", "--ephemeral", "--name", "eve"
    )
    screen.wait_for("wants to send a text")
    screen.enter("/accept")
    stranger.wait_for_exit(0)
    screen.wait_for(": from a stranger")
    screen.enter("/to alice see you")
    screen.enter("/send @alice no*")
    screen.wait_for("2 in the outbox")
    screen.enter("/quit")
    screen.wait_for("status 0")
    screen.wait_for_last(PROMPT)

    receiver = start(alice, "receive", "--to", "inbox")
    receiver.wait_for_event("message", text="see you")
    receiver.wait_for_event("received", paths=[str(alice.home / "inbox/note")])


def test_requests_are_listed_and_answered_with_no_screen(rig, alice, bob):
    service = start(bob, "serve", "--guests")
    (alice.home / "note").write_text("hello")
    sender = alice.earshot("send", "bob", "note", "--name", "Zoë\u2019s laptop")
    link = Client(rig.host("phone"), service.wait_for_event("guests")["url"])
    status = knock(link).events()
    for _ in range(2):
        service.wait_for_event("invitation")
    waiting = finish(bob, "requests").events("invitation")
    assert {each["kind"] for each in waiting} == {"files", "guest"}
    assert failure(bob, "accept", "nobody")["code"] == "notFound"
    finish(bob, "accept", " zoë's  LAPTOP ")
    sender.wait_for_exit(0)
    finish(bob, "accept", "phone")
    next(each for each in status.each("overview") if each["state"] == "accepted")
    assert finish(bob, "requests").events("invitation") == []


def test_a_name_that_two_requests_share_answers_neither(rig, alice, bob):
    service = start(bob, "serve")
    senders = [
        host.earshot("send", "bob", "--text", "hi", "--name", "twin")
        for host in (alice, rig.host("eve"))
    ]
    for _ in senders:
        service.wait_for_event("invitation")
    assert failure(bob, "accept", "twin")["code"] == "ambiguous"
    finish(bob, "accept", peer_id(alice)[:8])
    senders[0].wait_for_exit(0)
    finish(bob, "decline", "twin")
    senders[1].wait_for_exit(1)


def test_pairing_with_no_screen_needs_the_other_devices_digits(alice, bob):
    service = start(bob, "serve")
    page = Client(alice, ready(start(alice, "ui"))["url"])
    news = page.events()
    page.do("pair", conversation=news.listed("conversations", name="bob")["id"])
    service.wait_for_event("invitation", kind="pair")
    digits = finish(bob, "accept", "alice").events("code")[0]["digits"]
    assert (
        next(d for each in news.each("overview") if (d := each.get("pairing", {}).get("digits")))
        == digits
    )
    assert failure(bob, "accept", "alice")["code"] == "notFound"
    finish(bob, "accept", digits[:3], digits[3:])
    page.do("pairing", digitsMatch=True)
    service.wait_for_text("Paired with alice")


def test_the_page_does_not_list_its_own_device_and_says_when_hiding_is_not_enough(bob):
    page = Client(bob, ready(start(bob, "serve", "--hidden"))["url"])
    receiver = start(bob, "receive")
    assert receiver.events("warning")[0]["code"] == "serviceRunning"
    overview = next(
        each for each in page.events().each("overview") if each["isListedByAnotherProgram"]
    )
    assert overview["conversations"] == []


def test_ctrl_c_reaches_a_command_in_the_service(bob):
    start(bob, "serve")
    chat = start(bob, "chat", "nobody")
    chat.send_signal(signal.SIGINT)
    chat.wait_for_exit(1)
    assert chat.events("error")[0]["code"] == "interrupted"


def test_the_peers_of_a_script_do_not_meet_through_the_service(rig, alice, bob):
    service = start(bob, "serve", "--accept", "all")
    listeners = [listen(host) for host in (alice, rig.host("carol"))]
    for listener in listeners:
        finish(bob, "chat", ready(listener)["name"], typed="hello\n")
        listener.wait_for_event("left", peer={"name": "bob"})
    assert [texts(listener) for listener in listeners] == [["hello"], ["hello"]]
    assert service.events("joined") == []


def test_an_attached_pipe_that_is_interrupted_with_input_left_fails(bob):
    start(bob, "serve")
    chat = start(bob, "chat")
    chat.write_line("never sent")
    chat.send_signal(signal.SIGINT)
    chat.wait_for_exit(1)
    assert "before all the input" in chat.stderr


@pytest.mark.parametrize("name", ["1", "laptop"])
def test_an_answer_does_not_go_to_a_device_that_has_taken_the_place_of_another(
    rig, alice, bob, name
):
    service = start(bob, "serve")
    first = alice.earshot("send", "bob", "--text", "hi", "--name", "laptop")
    assert service.wait_for_event("invitation")["id"] == 1
    first.send_signal(signal.SIGINT)
    wait_until(lambda: not finish(bob, "requests").events("invitation"), "it is withdrawn")
    second = rig.host("eve").earshot("send", "bob", "--text", "hi", "--name", name)
    service.wait_for_event("invitation", id=2)
    assert failure(bob, "accept", name)["code"] in ("notFound", "ambiguous")
    finish(bob, "accept", "2")
    second.wait_for_exit(0)
