"""The quiz under Examples, played by a phone and a second computer."""

import os
import re
from pathlib import Path

import pytest

from rig.phones import ENGINES
from rig.tools import REPOSITORY

QUIZ = REPOSITORY / ".build/examples/debug/Quiz"

# As Notepad saves it, and as people type.
QUESTIONS = (
    "\ufeffWhich planet has the shortest day? \r\n\r\nMercury\r\nMars\r\n *Jupiter\r\nNeptune\r\n"
    "Is this <b>markup</b>?\r\nYes\r\n* No\r\n"
)


def see(phone, text, picture=None):
    phone.run("await until(() => document.body.innerText.includes(args[0]))", text)
    if picture and (folder := os.environ.get("EARSHOT_SCREENSHOTS")):
        phone.run("for (const _ of [1, 2, 3]) await new Promise((go) => requestAnimationFrame(go))")
        phone.screenshot(Path(folder) / f"{type(phone).__name__}-{picture}.png")


def tap(phone, text):
    find = "[...document.querySelectorAll('button')].find((each) => each.textContent === args[0])"
    phone.run(f"(await until(() => {find})).click()", text)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_phone_and_a_computer_play_a_quiz(rig, alice, bob, engine):
    (alice.home / "questions").write_bytes(QUESTIONS.encode())
    host, player = alice.start(QUIZ, "host", "questions"), bob.start(QUIZ, "play", "Study")
    host.wait_for_text("https://")
    phone = engine(rig.host("phone"))
    phone.open(re.search(r"https://\S+", host.stdout)[0])
    see(phone, "Play", "door")
    assert phone.run("return innerWidth") <= 400
    phone.run("document.getElementById('name').value = 'Kitchen'")
    tap(phone, "Play")
    see(phone, "Study", "lobby")
    player.wait_for_text("Kitchen")

    host.write_line("")
    see(phone, "shortest day", "question")
    tap(phone, "Jupiter")
    player.wait_for_text("Kitchen ✓")
    player.write_line(" 2\r")
    see(phone, "Right! +", "answer")
    player.wait_for_text("✓ 3. Jupiter")

    host.write_line("")
    phone.reload()
    see(phone, "Is this <b>markup</b>?")
    tap(phone, "Yes")
    see(phone, "Your answer is in.")
    player.wait_for_text("Kitchen ✓", count=2)
    host.write("\n\n")
    see(phone, "Kitchen wins!", "end")
    host.write_line("")
    see(phone, "The quiz has ended.")
    host.wait_for_exit(0)
    player.wait_for_exit(0)


def test_a_question_with_no_right_choice_is_named(alice):
    (alice.home / "questions").write_text("Why?\nThis\nThat\n")
    host = alice.start(QUIZ, "host", "questions")
    host.wait_for_exit(1)
    assert '"Why?" needs' in host.stderr
