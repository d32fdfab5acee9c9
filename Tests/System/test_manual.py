"""The man page and the completions, against what the command itself takes."""

import functools
import re
import shlex
import subprocess

import pytest

from rig.tools import earshot_binary

# One worker runs them all, so the help is read once.
pytestmark = pytest.mark.xdist_group("manual")


@functools.cache
def output_of(*arguments):
    return subprocess.check_output([earshot_binary(), *arguments], text=True)


def options_in(text):
    return set(re.findall(r"^  (--[a-z-]+)", text, re.MULTILINE))


@pytest.fixture
def shared():
    return options_in(output_of("--help"))


@pytest.fixture
def commands(shared):
    """Each command's own options."""
    names = re.findall(r"^  ([a-z]+) ", output_of("--help"), re.MULTILINE)
    commands = {name: options_in(output_of(name, "--help")) - shared for name in names}
    assert "--json" in shared
    assert "--once" in commands["receive"]
    return commands


def parts(text, heading, option):
    """Splits a text at each command's heading, and finds the options under it."""
    _, *rest = re.split(heading, text, flags=re.MULTILINE)
    return {
        name: set(re.findall(option, body, re.MULTILINE))
        for name, body in zip(rest[::2], rest[1::2], strict=True)
    }


def test_the_man_page_has_every_command_and_option(commands, shared):
    page, option = output_of("generate", "man").replace("\\-", "-"), r"^\.B (--[a-z-]+)"
    own, common = page.split(".SH OPTIONS")
    assert parts(own, r"^\.SS (\w+)", option) == commands
    assert set(re.findall(option, common, re.MULTILINE)) == shared


def test_zsh_has_every_command_and_option(commands, shared):
    script, option = output_of("generate", "zsh"), r"^ +'\*?(--[a-z-]+)=?\["
    common = script.split("_arguments")[0]
    assert set(re.findall(r"^ +'(\w+):", common, re.MULTILINE)) == set(commands)
    assert set(re.findall(option, common, re.MULTILINE)) == shared
    assert parts(script, r"^ +rest:(\w+)\)", option) == commands


def test_fish_has_every_command_and_option(commands, shared):
    script = output_of("generate", "fish")

    def options_after(start):
        return {f"--{name}" for name in re.findall(rf"{start} -l (\S+)", script)}

    names = re.findall(r"""__earshot_at ""' -a (\w+)""", script)
    assert {name: options_after(f"__earshot_at {name}'") for name in names} == commands
    assert options_after("complete -c earshot") == shared


def offered_by_bash(host, *lines):
    """What Tab offers at the end of each line."""
    script = [f"PATH={shlex.quote(str(earshot_binary().parent))}:$PATH"]
    script.append(output_of("generate", "bash"))
    for line in lines:
        words = re.findall(r"[=:]|[^ =:]+|(?<= )$", f"earshot {line}")
        script += [
            f"COMP_LINE={shlex.quote(f'earshot {line}')} COMP_WORDS=({shlex.join(words)})",
            f"COMP_POINT=${{#COMP_LINE}} COMP_CWORD={len(words) - 1}",
            f"_earshot earshot {shlex.quote(words[-1].strip('=:'))}",
            '(IFS="\t"; echo "${COMPREPLY[*]}")',
        ]
    output = host.run("bash", "-c", "\n".join(script))
    return [set(filter(None, line.split("\t"))) for line in output.splitlines()]


def test_bash_offers_every_command_and_option(alice, commands, shared):
    offers = offered_by_bash(alice, "", *(f"{name} --" for name in commands))
    assert offers == [set(commands), *(own | shared for own in commands.values())]


def test_bash_tells_values_from_commands_and_operands(alice):
    expected = {
        "--name chat rec": {"receive"},
        "--name=a:b rec": {"receive"},
        "help rec": {"receive"},
        "chat --accept a": {"ask", "all"},
        "chat --accept=": {"ask", "paired", "all"},
        "chat --name ": set(),
        "chat -- --": set(),
        "generate --port 1 z": {"zsh"},
        "generate zsh ": set(),
    }
    assert offered_by_bash(alice, *expected) == list(expected.values())


def test_bash_offers_paired_names_quoted_and_never_runs_them(alice):
    for digit, name in (("1", ["Living room"]), ("2", ["$(touch ran)"]), ("3", [])):
        alice.earshot("trust", digit * 64, *name).wait_for_exit(0)
    assert offered_by_bash(alice, "send ", "ping liv") == [
        {r"Living\ room", r"\$\(touch\ ran\)"},
        {r"Living\ room"},
    ]
    assert not (alice.home / "ran").exists()
