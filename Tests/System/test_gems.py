"""The game under Examples, played on two hosts. Its own tests have the rest, in virtual time."""

import re

from rig import faults
from rig.tmux import Tmux
from rig.tools import REPOSITORY

GEMS = REPOSITORY / ".build/examples/debug/Gems"


def play(host):
    screen = Tmux(host, columns=80, rows=24)
    screen.enter(f'was=$(stty -g); {GEMS} {host.name}; echo "status $?"')
    screen.wait_for("Collect the gems")
    return screen


def score(lines, name):
    """None unless the player is listed, and in reach."""
    found = re.search(rf"(\d+)  {name}$", "\n".join(lines), re.MULTILINE)
    return found and int(found[1])


def take_the_corner_gem(screen):
    """One gem starts at the top left. A player that starts on it must leave and come back."""
    for key, arrived in (("s", r"@@.*\n└"), ("Left", "│@@"), ("Up", "┐\n│@@")):
        screen.press(key)
        screen.wait_until(lambda lines, at=arrived: re.search(at, "\n".join(lines)), arrived)


def test_points_won_during_a_cut_arrive_and_quitting_restores_the_terminal(alice, bob):
    first, second = play(alice), play(bob)
    first.wait_for("0  bob")
    second.wait_for("0  alice")
    first.press("Down")  # Away from the corner, where one mark would hide the other.
    with faults.cut(bob):
        take_the_corner_gem(second)
        first.wait_for("0  bob  reconnecting")
        points = score(second.wait_until(lambda lines: score(lines, "bob"), "a point"), "bob")
    first.wait_until(lambda lines: score(lines, "bob") == points, f"bob's {points} points")
    first.wait_for("│bo")

    first.press("q")
    first.wait_for("status 0")
    second.wait_for("Looking for players")
    first.enter('[ "$was" = "$(stty -g)" ]; echo "changed $?"')
    first.wait_for("changed 0")
    assert not any("Collect the gems" in line for line in first.lines())
