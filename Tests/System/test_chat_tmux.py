"""The chat's line editor and status, as a terminal emulator shows them."""

import re

from rig import faults
from rig.tmux import PROMPT, Tmux
from rig.tools import earshot_binary
from steps import finish, join, listen, peer_id, start, texts, wait_until


def open_chat(host, options="", *, before="", **size):
    screen = Tmux(host, **size)
    screen.enter(f"{before} {earshot_binary()} chat {options}")
    screen.wait_for("/help lists")
    return screen


def with_program(rig, **options):
    """A person on alice, and a program on bob that is in the chat."""
    program = listen(rig.host("bob"))
    screen = open_chat(rig.host("alice"), "bob", **options)
    screen.wait_for("Here: bob")
    return screen, program


def test_incoming_lines_leave_a_long_line_and_its_cursor_alone(rig):
    screen, program = with_program(rig, columns=40)
    typed = "a line of 日本語 that is long enough to wrap, and to wrap once again: " + "語" * 9
    screen.type(typed)
    screen.press(*["Left"] * 9)
    screen.wait_for("語語")
    for number in range(40):
        program.write_line(f"line {number}")
    screen.wait_for("bob: line 39")
    screen.enter("!")
    assert program.wait_for_event("message")["text"] == typed[:-9] + "!" + typed[-9:]
    screen.wait_for("✓ delivered")
    lines = screen.wait_for_last(">")
    assert lines[-43:-3] == [f"bob: line {number}" for number in range(40)]
    assert lines[-44].endswith("joined.")
    assert lines[-3].startswith("> a line of")


def test_a_line_that_fills_its_row_exactly_is_erased_exactly(rig):
    screen, program = with_program(rig, columns=40)
    for length in (37, 38, 39, 78):
        screen.type("x" * length)
        screen.wait_for("x" * 37)
        program.write_line(f"after {length}")
        screen.wait_for(f"bob: after {length}")
        screen.enter("")
        program.wait_for_event("message", text="x" * length)
    lines = screen.wait_for_last(">")
    assert lines[-10:-2] == [
        line
        for length in (37, 38, 39, 78)
        for line in (f"bob: after {length}", "> " + "x" * length)
    ]


def test_editing_keys_and_earlier_lines(rig):
    screen, program = with_program(rig)
    screen.type("world wrong")
    screen.press("C-w", "BSpace", "Home")
    screen.enter("héllo ")
    screen.press("Up", "PPage", "F5", "IC", "S-Up", "End")
    screen.enter(" again")
    program.wait_for_event("message", text="héllo world again")
    assert texts(program) == ["héllo world", "héllo world again"]


def test_tab_completes_commands_names_and_paths(rig):
    alice, bob = rig.host("alice"), rig.host("bob")
    (alice.home / "my papers").mkdir()
    for name in ("tax's due", "tax paid"):
        (alice.home / "my papers" / name).write_text(name)
    start(bob, "receive", "--accept", "all", "--to", "in", "--name", "Living Room")
    screen = open_chat(alice)
    screen.wait_for("Nearby: Living Room")
    screen.type("/se\t@L\t~/my\t\t\t")
    screen.wait_for("tax paid  tax's due")
    screen.wait_for_last(r"> /send @Living Room ~/my\ papers/tax")
    screen.enter("\\'\t")
    screen.wait_for("Sent 1 file")
    assert (bob.home / "in" / "tax's due").exists()


def test_a_paste_arrives_line_by_line_however_long(rig):
    screen, program = with_program(rig)
    pasted = [f"pasted {number}" for number in range(30)] + ["a\ttab", "y" * 6000, "the end"]
    screen.enter("\r".join(pasted))
    program.wait_for_event("message", text="the end")
    assert texts(program) == pasted


def test_two_people_find_invite_decline_accept_and_pair(rig):
    alice, bob = open_chat(rig.host("alice")), open_chat(rig.host("bob"))
    alice.wait_for("Nearby: bob")
    alice.enter("/peers")
    alice.wait_for("not paired  nearby")
    alice.enter("/invite bob")
    first = int(bob.wait_for("s to /accept or /decline: alice").split()[0])
    bob.wait_for(f"{first - 2} s to /accept")
    bob.enter("/decline")
    alice.wait_for("declined")
    alice.enter("/disconnect bob")
    alice.wait_for("bob is not in the chat.")
    alice.enter("/invite bob")
    bob.wait_for("s to /accept")
    bob.enter("/accept")
    alice.wait_for("Here: bob")
    alice.enter("/invite bob")
    alice.wait_for("bob is here already.")

    alice.enter("/pair bob")
    bob.wait_for("wants to pair")
    bob.enter("/accept")
    digits = {re.findall(r"\d{3} \d{3}", side.wait_for("/yes or /no"))[0] for side in (alice, bob)}
    assert len(digits) == 1
    alice.enter("y")
    alice.wait_for("That went to the chat. To answer, type /yes or /no.")
    for side in (alice, bob):
        side.enter("/yes")
    alice.wait_for("Here: bob (paired)")
    bob.wait_for("Here: alice (paired)")


def test_it_pairs_with_the_pair_command_from_either_side(rig):
    screen = open_chat(rig.host("alice"))
    waiting = start(rig.host("bob"), "pair")
    screen.wait_for("Nearby: bob")
    screen.enter("/pair bob")
    digits = waiting.wait_for_event("code")["digits"]
    screen.wait_for(f"{digits[:3]} {digits[3:]}")
    screen.enter("/no")
    waiting.wait_for_event("error", code="declined")
    screen.wait_for("Nothing was paired")

    screen.enter("/pair")
    calling = rig.host("carol").earshot("pair", "alice", "--json")
    calling.write_line("y")
    screen.wait_for("The same on carol")
    screen.enter("/yes")
    calling.wait_for_exit(0)
    screen.wait_for("Paired with carol")


def test_help_fits_the_terminal(rig):
    for name, columns in (("alice", 80), ("bob", 40)):
        screen = open_chat(rig.host(name), columns=columns)
        screen.enter("/help")
        screen.wait_for("Complete a command")
        lines = screen.lines()
        assert max(map(len, lines[lines.index("> /help") :])) < columns


def test_hiding_and_showing(rig):
    screen = open_chat(rig.host("alice"))
    watcher = rig.host("bob").earshot("peers", "--watch", "--json")
    watcher.wait_for_event("found")
    screen.enter("/visible")
    watcher.wait_for_event("lost")
    screen.wait_for("Hidden")
    screen.enter("/visible on")
    watcher.wait_for_event("found")


def test_a_private_line_reaches_only_one(rig):
    screen, bob = with_program(rig)
    carol = join(rig.host("carol"), bob, "--name", "Living Room", "--accept", "all")
    screen.wait_for("introduced by bob")
    screen.enter("/accept")
    screen.wait_for("Here: bob, Living Room")
    screen.enter("/to living room just for you")
    screen.enter("for all")
    assert carol.wait_for_event("message", text="just for you")["private"] is True
    bob.wait_for_event("message", text="for all")
    assert texts(bob) == ["for all"]


def test_a_line_waits_out_a_cut_and_fails_with_its_reader(rig):
    bob = rig.host("bob")
    program = listen(bob)
    screen = open_chat(rig.host("alice"), "bob")
    screen.wait_for("Here: bob")
    with faults.cut(bob):
        screen.enter("patient")
        screen.wait_for("… sending 1 · Here: bob (reconnecting…)")
    screen.wait_for("✓ delivered")
    program.kill()
    screen.enter("too late")
    screen.wait_for("… sending 1")
    listen(bob)
    screen.wait_for('✗ Not delivered: "too late"')
    screen.enter("/quit")
    screen.wait_for_last(PROMPT)
    screen.enter("echo status $?")
    screen.wait_for("status 1")


def test_files_show_progress_and_can_be_cancelled(rig):
    alice, bob = rig.host("alice"), rig.host("bob")
    (alice.home / "small file").write_text("contents")
    (alice.home / "large").write_bytes(bytes(30 << 20))
    receiver = start(bob, "receive", "--accept", "all", "--to", "in")
    screen = open_chat(alice)
    screen.wait_for("Nearby: bob")
    screen.enter("/send @bob small file")
    screen.wait_for("Sent 1 file")
    assert (bob.home / "in" / "small file").read_text() == "contents"
    with faults.limit_rate(alice, megabits_per_second=16):
        screen.enter("/send @bob large")
        screen.wait_for("of 30.0 MiB")
        screen.enter("/cancel")
        screen.wait_for("Cancelled 1 file")
    receiver.wait_for_event("error")
    assert not (bob.home / "in" / "large").exists()


def test_history_survives_a_kill_and_can_be_cleared(rig):
    alice = rig.host("alice")
    program = listen(rig.host("bob"))
    killed = alice.earshot("chat", "bob", terminal=True)
    program.wait_for_event("joined")
    program.write_line("remember this")
    killed.wait_for_text("remember this")
    killed.kill()
    screen = open_chat(alice)
    screen.enter("/history")
    screen.wait_for("bob: remember this")
    screen.enter("/history clear")
    screen.enter("/history")
    screen.wait_for("no earlier lines")


def test_the_terminal_is_as_it_was_after_every_way_out(rig):
    alice = rig.host("alice")
    screen = Tmux(alice)
    # With no editing of its own, bash leaves the modes as a program has left them.
    screen.enter(f"set +o emacs; stty -g > modes; c() {{ {earshot_binary()} chat; }}")
    for number, keys in enumerate([["/quit", "Enter"], ["C-d"], ["half a line", "C-c"]]):
        screen.enter("clear; c; stty -g | cmp - modes && echo same $((0 + " + str(number) + "))")
        screen.wait_for("Nobody is nearby")
        screen.press(*keys)
        screen.wait_for(f"same {number}")
        assert not any("Nobody is nearby" in line for line in screen.lines())


def test_ctrl_z_gives_the_terminal_back_and_fg_the_unfinished_line(rig):
    screen, program = with_program(rig)
    screen.type("half")
    screen.wait_for_last("> half")
    screen.press("C-z")
    screen.wait_for_last(PROMPT)
    program.wait_for_event("interrupted")
    screen.enter("bg")
    program.wait_for_event("resumed")
    program.write_line("in the background")
    screen.wait_for("bob: in the background")
    screen.enter("echo the shell has $((6 * 7))")
    screen.wait_for("the shell has 42")
    screen.enter("fg")
    screen.wait_for_last("> half")
    screen.enter(" and half")
    assert program.wait_for_event("message")["text"] == "half and half"


def test_no_color(rig):
    program = listen(rig.host("bob"))
    screens = {
        setting: open_chat(rig.host(name), "bob", before=f"NO_COLOR={setting}")
        for name, setting in (("alice", "1"), ("carol", ""))
    }
    wait_until(lambda: len(program.events("joined")) == 2, "both have joined")
    program.write_line("a line")
    for setting, screen in screens.items():
        screen.wait_for("bob: a line")
        assert ("\x1b[" in "".join(screen.lines(with_colors=True))) == (setting == "")


def test_a_peers_control_characters_stay_text(rig):
    harmful = "\x1b]0;owned\a\x1b[2J\x9b31m\u202e"
    alice, mallory = rig.host("alice"), rig.host("mallory")
    finish(alice, "trust", peer_id(mallory))
    screen = open_chat(alice)
    title = screen.title
    program = start(mallory, "chat", "alice", "--name", harmful)
    program.write_line(harmful + "the end")
    shown = r"\u{1B}]0;owned\u{7}\u{1B}[2J\u{9B}31m\u{202E}"
    screen.wait_for(f"{shown}: {shown}the end")
    screen.wait_for(f"Here: {shown}")
    assert screen.title == title
    screen.wait_for("/help lists")
