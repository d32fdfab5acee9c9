"""Help, mistakes on the command line, and the demo."""

import re

import pytest

from rig import Capture
from steps import finish

COMMANDS = "demo id peers chat ping pair trusted trust forget key hotspot doctor generate"


def test_help_lists_every_command_and_each_has_a_page(rig):
    host = rig.host("alice")
    overview = host.earshot("--help")
    overview.wait_for_exit(0)
    for command in COMMANDS.split():
        assert f"\n  {command} " in overview.stdout
        page = host.earshot(command, "--help")
        page.wait_for_exit(0)
        assert f"Usage: earshot {command} " in page.stdout
    assert not list(host.home.rglob("identity"))


def test_version(rig):
    process = rig.host("alice").earshot("--version")
    process.wait_for_exit(0)
    assert re.fullmatch(r"earshot \d+\.\d+\.\d+\n", process.stdout)


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("", "Give a command"),
        ("chta", 'Did you mean "chat"?'),
        ("chat --jsno", 'Did you mean "--json"?'),
        ("chat --watch", 'after the command "peers"'),
        ("chat --name", "--name needs a value"),
        ("chat --accept maybe", "ask, paired or all"),
        ("chat --port 65536", "from 0 to 65535"),
        ("chat --wait-for -1", "--wait-for takes"),
        ("chat --ephemeral --home here", "not both"),
        ("chat earshot://12", "not a whole earshot:// link"),
        ("peers --timeout nan", "number of seconds"),
        ("peers --service two--hyphens", "no hyphen first, last or doubled"),
        ("peers --service sixteen-letters-x", "1 to 15 characters"),
        ("ping", "Usage: earshot ping PEER"),
        ("ping living room", "quotes round a name"),
        ("ping bob --count 0", "at least 1"),
        ("completions", 'Did you mean "generate"?'),
        ("generate", "bash|zsh|fish|man is missing"),
        ("generate csh", "Give bash, zsh, fish or man"),
        ("trust 1234", "not a full peer ID"),
    ],
)
def test_wrong_usage_gets_a_hint_and_status_2(rig, line, hint):
    process = rig.host("alice").earshot(*line.split())
    process.wait_for_exit(2)
    assert hint in process.stderr
    assert process.stdout == ""


def test_wrong_usage_is_an_event_with_json(rig):
    process = finish(rig.host("alice"), "chat", "--port", "many", status=2)
    assert [(event.name, event["code"]) for event in process.events()] == [("error", "usage")]


def test_the_demo_talks_and_leaves_no_trace(rig):
    host = rig.host("alice")
    with Capture(rig.lan) as capture:
        demo = host.earshot("demo")
        demo.wait_for_exit(0)
    assert "All 6 messages arrived intact" in demo.stdout
    assert capture.mdns_count == 0
    assert [path for path in host.home.rglob("*") if path.is_file()] == []
