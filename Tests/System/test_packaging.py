"""Programs in a package of their own, which gets Earshot from a git URL."""

import itertools
import re

import pytest

import callers

# One worker runs the whole group, so the package is built once.
pytestmark = pytest.mark.xdist_group("callers")


@pytest.fixture
def programs(tmp_path_factory):
    return callers.build(tmp_path_factory.getbasetemp())


def test_the_readme_example_prints_the_move_of_the_other_copy(rig, programs):
    players = [host.start(programs / "Readme") for host in rig.hosts(2)]
    for player in players:
        player.wait_for_exit(0)
        assert re.fullmatch(r"Kitchen.* plays [0-8]\n", player.stdout)


def test_the_testing_and_bluetooth_products_can_be_used(rig, programs):
    assert rig.host("alice").run(programs / "Extras") == "A invited B. Bluetooth is optional.\n"


def test_earshot_alone_needs_only_openssl_and_libuv(rig, programs):
    needed = rig.host("alice").run("readelf", "--dynamic", programs / "Readme")
    libraries = set(re.findall(r"NEEDED.*\[lib(.*?)\.so", needed))
    of_swift = {name for name in libraries if name.startswith(("swift", "Foundation"))}
    runtime = of_swift | {"BlocksRuntime", "dispatch", "c", "m", "gcc_s", "stdc++"}
    assert libraries - runtime == {"crypto", "ssl", "uv"}


def test_earshot_alone_brings_neither_multipeer_nor_curl(rig, programs):
    host = rig.host("alice")
    libraries = host.run("ldd", programs / "Readme")
    assert "libuv" in libraries
    assert "FoundationNetworking" not in libraries
    assert "libcurl" not in libraries

    def modules_in(program):
        symbols = host.run("nm", programs / program)
        return {name for name in ("Earshot", "MultipeerConnectivity") if name in symbols}

    assert modules_in("Readme") == {"Earshot"}
    assert modules_in("Surface") == {"Earshot", "MultipeerConnectivity"}


@pytest.mark.parametrize(("program", "mode"), [("SurfaceInSwift5", 5), ("Surface", 6)])
def test_all_of_apples_api_can_be_used(rig, programs, program, mode):
    assert rig.host("alice").run(programs / program) == f"Checked in Swift {mode}.\n"


def test_apples_logging_observation_and_older_names_can_be_used(rig, programs):
    process = rig.host("alice").start(programs / "Logging")
    process.wait_for_exit(0)
    assert process.stdout == "true\n"
    assert process.stderr.splitlines() == [
        r"[peers] info: a\nb and <private> make 2",
        r"error: a\nb and <private> make 2, 100%",
    ]


def test_the_examples_work_with_several_peers_in_one_process(rig, programs):
    process = rig.host("alice").start(programs / "OneProcess")
    for group in (["north", "east", "south", "west"], ["host", "ann", "ben"]):
        for receiver, sender in itertools.permutations(group, 2):
            process.wait_for_text(f"{receiver} heard hello from {sender}\n")
