"""The owner's page in Chromium: finding devices, chatting and pairing."""

import re

from selenium.webdriver.common.keys import Keys

from rig import faults
from rig.browser import PHONE
from rig.tmux import Tmux
from rig.tools import earshot_binary
from steps import failure, listen, ready, start, texts
from transfers import MIB, differences, make_file

MOST_TAB_STOPS = 30


def test_two_pages_meet_chat_pair_and_send_a_file(pages, alice, bob, tmp_path):
    one, other = pages.owner(alice), pages.owner(bob)
    other.device("alice", "Nearby")
    one.invite("bob")
    other.answer("wants to chat", "Decline")
    one.entry("declined")
    one.connect(other)

    one.say("hello")
    other.entry("hello")
    one.wait_for_mark("hello", "Delivered")
    other.say("and back")
    one.entry("and back")

    one.click("Pair")
    other.answer("wants to pair")
    digits = [
        page.find("image", within=page.find("dialog", text="same six")) for page in (one, other)
    ]
    assert re.fullmatch(r"Digits( \d){6}", digits[0].accessible_name)
    assert digits[0].accessible_name == digits[1].accessible_name
    for page in (one, other):
        page.click("They match")
    for page, name in ((one, "bob"), (other, "alice")):
        page.wait_until_gone("dialog")
        page.find("image", "Paired", within=page.device(name))
    other.press("typed straight after the dialog", Keys.ENTER)
    one.entry("typed straight after the dialog")

    source = make_file(tmp_path / "report.bin", 3 * MIB)
    one.pick(source)
    one.wait_for_mark("report.bin", "Delivered")
    other.find("link", "Download report.bin")
    assert differences(source, other.inbox / "report.bin") == []

    one.click("Disconnect")
    other.device("alice", "Nearby")
    one.click("Forget pairing")
    one.confirm("Forget pairing", "Forget")
    one.wait_until_gone("image", "Paired")


def test_a_private_line_stays_out_of_the_group(pages, rig, alice, bob):
    first, second, third = (pages.owner(host) for host in (alice, bob, rig.host("carol")))
    first.connect(second)
    first.choose("carol")
    first.find("paragraph", text="It will join one group with you and bob")
    first.invite("carol")
    third.answer("wants to chat, together with bob")
    second.answer("wants to chat, introduced by alice")
    second.device("carol", "Connected")
    third.device("bob", "Connected")

    first.choose("bob")
    first.say("just for bob")
    second.choose("alice")
    second.entry("just for bob")
    first.choose("Everyone")
    first.say("for all")
    first.wait_for_mark("for all", "Delivered")
    first.find("paragraph", text="Delivered to bob, carol")

    for page in (second, third):
        page.device("Everyone", "1 unread")
        page.choose("Everyone")
        assert page.entry("for all").text.startswith("alice")
        assert "just for bob" not in page.find("log").text
        page.wait_until_gone("link", text="unread")
    third.choose("alice")
    third.entry("alice joined")
    assert "just for bob" not in third.evaluate("document.body.textContent")


def test_a_line_waits_out_a_cut_and_fails_when_the_device_is_given_up(pages, alice, bob):
    terminal = listen(bob, "--stay")
    page = pages.owner(alice)
    page.invite("bob")
    page.device("bob", "Connected")

    with faults.cut(bob):
        page.say("patient")
        page.device("bob", "Reconnecting…")
        page.wait_for_mark("patient", "Sending")
    page.wait_for_mark("patient", "Delivered")

    terminal.freeze()
    page.say("doomed")
    page.wait_for_mark("doomed", "Sending")
    page.click("Disconnect")
    terminal.kill()
    page.wait_for_mark("doomed", "Failed")
    assert "Not confirmed" in page.entry("doomed").text

    terminal = listen(bob)
    page.click("Invite")
    page.device("bob", "Connected")
    page.click("Retry")
    terminal.wait_for_event("message", text="doomed")


def test_a_page_talks_to_a_terminal(pages, alice, bob):
    page = pages.owner(alice)
    terminal = bob.earshot("chat", "alice", terminal=True)
    page.answer("wants to chat")
    terminal.wait_for_text("joined")
    terminal.write_line("from the terminal")
    page.entry("from the terminal")
    page.say("from the page")
    terminal.wait_for_text("from the page")
    page.wait_for_mark("from the page", "Delivered")


def test_a_reload_keeps_the_conversation_the_draft_and_the_prompt(pages, rig, alice, bob):
    terminal = listen(bob)
    page = pages.owner(alice)
    page.invite("bob")
    page.device("bob", "Connected")
    for number in range(130):
        terminal.write_line(f"line {number}.")
    page.entry("line 129.")
    page.write("half a thou")
    start(rig.host("carol"), "chat", "alice")
    page.prompt("wants to chat")

    page.reload()
    page.entry("line 129.")
    assert page.find("textbox", "Message").get_property("value") == "half a thou"
    assert "carol" in page.prompt("wants to chat").text

    log = page.find("log")
    assert "line 0." not in log.text
    log.send_keys(Keys.HOME)
    page.entry("line 0.")
    assert re.findall(r"line (\d+)\.", log.text) == [str(number) for number in range(130)]


def test_an_empty_list_shows_the_doctors_findings(pages, rig):
    host = rig.host("alone", up=False)
    page = pages.owner(host)
    doctor = host.earshot("doctor", "--json")
    diagnosis = doctor.wait_for_event("diagnosis")
    findings = page.find("region", "Findings", text=diagnosis["explanation"])
    assert diagnosis["advice"] in findings.text

    listen(rig.host("bob"))
    host.interface.bring_up()
    page.device("bob", "Nearby")
    page.wait_until_gone("region", "Findings")


def test_a_link_reaches_a_device_that_multicast_does_not(pages, rig, alice, bob):
    faults.drop_multicast(rig.lan)
    other = listen(bob)
    page = pages.owner(alice)
    page.click("Use a link")
    page.find("dialog", text=ready(page.process)["link"].rpartition("/")[0])
    field = page.find("textbox", "The other device\u2019s link")
    page.expect_error("api/dial")
    field.send_keys("bob", Keys.ENTER)
    page.find("status", "Notices", text="not a whole earshot:// link")
    field.clear()
    field.send_keys(ready(other)["link"], Keys.ENTER)
    page.device("bob", "Connected")

    failure(rig.host("carol"), "chat", ready(page.process)["link"], "--timeout", "1")
    page.find("status", "Notices", text="carol\u2069 wants to chat")


def test_the_lines_of_one_message_stay_together_on_a_terminal(pages, alice, bob):
    screen = Tmux(bob)
    screen.enter(f"{earshot_binary()} chat --accept all")
    page = pages.owner(alice)
    page.invite("bob")
    page.device("bob", "Connected")
    page.write("one" + Keys.SHIFT + Keys.ENTER + Keys.NULL + "carol: two")
    page.click("Send")
    screen.wait_for("carol: two")
    lines = screen.lines()
    assert lines[lines.index("alice: one") + 1] == "  │ carol: two"


def tab_to(page, label):
    """Fails if the control is not in the tab order, or shows no sign of having the focus."""
    for _ in range(MOST_TAB_STOPS):
        page.press(Keys.TAB)
        if page.focused.accessible_name.startswith(label):
            assert page.focused.value_of_css_property("outline-style") != "none"
            return
    raise AssertionError(f"Tab does not reach {label}.")


def test_the_keyboard_alone_is_enough(pages, rig, alice, bob):
    terminal = listen(bob)
    page = pages.owner(alice)
    page.device("bob", "Nearby")
    tab_to(page, "bob")
    page.press(Keys.ENTER)
    page.find("button", "Invite")
    tab_to(page, "Invite")
    page.press(Keys.ENTER)
    page.device("bob", "Connected")

    # The prompt comes in the middle of a sentence, and must not get its end.
    page.press("typed ")
    caller = start(rig.host("carol"), "chat", "alice")
    page.find("button", "Accept", is_enabled=True)
    page.press("blind", Keys.ENTER)
    terminal.wait_for_event("message")
    assert texts(terminal) == ["typed blind"]

    tab_to(page, "Decline")
    terminal.write_line("this redraws the page")
    page.device("bob", "this redraws the page")
    page.press(Keys.SPACE)
    caller.wait_for_event("error", code="declined")

    tab_to(page, "Settings")
    page.press(Keys.ENTER)
    page.find("dialog", "Settings")
    page.press(Keys.ESCAPE)
    page.wait_until_gone("dialog")
    assert page.focused.accessible_name == "Settings"


def test_a_prompt_that_appears_or_moves_catches_no_click(pages, rig, alice, bob):
    page = pages.owner(alice)
    # Clicks Accept at the very moment that one is at the top of the list.
    page.evaluate(
        """new MutationObserver(() => {
          const first = args[0].firstElementChild;
          if (first && first !== window.clicked) first.querySelector(".primary").click();
          window.clicked = first;
        }).observe(args[0], {childList: true})""",
        page.find("region", "Requests"),
    )
    first = start(bob, "chat", "alice")
    page.prompt("bob")
    second = start(rig.host("carol"), "chat", "alice")
    page.find("button", "Accept", within=page.prompt("carol"), is_enabled=True)
    for name, caller in (("bob", first), ("carol", second)):
        page.answer(name, "Decline")
        caller.wait_for_event("error", code="declined")


def test_settings_hide_the_device_and_clear_history_until_the_program_stops(pages, alice, bob):
    terminal = listen(bob)
    page = pages.owner(alice)
    watcher = bob.earshot("peers", "--watch", "--json")
    watcher.wait_for_event("found", peer={"name": "alice"})
    page.click("Discoverable", role="switch")
    watcher.wait_for_event("lost", peer={"name": "alice"})

    page.resize(*PHONE)
    page.invite("bob")
    page.wait_until_gone("navigation")
    terminal.wait_for_event("joined")
    terminal.write_line("forget me")
    page.entry("forget me")
    page.click("Back to devices", role="link")
    page.click("Settings")
    page.find("dialog", "Settings", text=str(page.inbox))
    page.click("Keep history", role="switch")
    page.wait_for("args[0].ariaChecked === 'false'", page.find("switch", "Keep history"))
    page.click("Clear…")
    page.confirm("Clear history", "Clear")
    page.click("Wait for a device")
    page.confirm("Pair devices", "Cancel")
    page.wait_until_gone("dialog")
    page.choose("bob")
    page.entry("No messages yet")

    page.expect_error("api/events")
    page.process.kill()
    page.find("alert", text="Earshot has stopped")
    assert "Connected" not in page.find("main").text


def test_long_states_and_a_name_from_the_right_stay_readable_when_narrow(pages, alice, bob):
    name = "مطبخ in the house at the end of the road"
    listen(bob, "--name", name)
    page = pages.owner(alice)
    page.resize(320, 600)
    page.invite(name)
    assert page.entry("joined").value_of_css_property("direction") == "ltr"
    page.find("button", "Pair")
    state = page.find("paragraph", text="Connected")
    assert page.evaluate(
        "[...args[0].children].every((e) => e.scrollWidth <= e.clientWidth)", state
    )

    # The rig has no radio, so the row is drawn from what the program would send.
    page.resize(720, 600)
    page.process.freeze()  # Or it might draw the real list again.
    device = {"id": "x", "kind": "device", "name": "far", "state": "reconnecting", "unread": 100}
    page.evaluate(
        "import('./devices.js').then((module) => module.drawDevices([args[0]]))",
        device | {"path": "bluetooth", "lastText": "hello"},
    )
    row = page.device("far", "Bluetooth")
    assert row.get_property("scrollWidth") <= row.get_property("clientWidth")
