"""The rig does what it says. Nothing here runs Earshot."""

import contextlib
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from rig import Avahi, Capture, Family, Rig, RigError, WaitError, faults, python_zeroconf
from rig.tools import REPOSITORY

# How long nothing must arrive before it counts as dropped. Delivery takes microseconds.
SILENCE = 0.2
GROUPS = {socket.AF_INET: "224.0.0.251", socket.AF_INET6: "ff02::fb"}
both_families = pytest.mark.parametrize("family", GROUPS, ids=["ipv4", "ipv6"])


def index_of(host):
    return host.namespace.call(lambda: socket.if_nametoindex(host.interface.name))


def udp_socket(host, family, port=0):
    """A socket that sends to the mDNS group and hears it."""
    opened = host.open_socket(family, socket.SOCK_DGRAM)
    opened.bind(("", port))
    group = socket.inet_pton(family, GROUPS[family])
    if family == socket.AF_INET:
        request = struct.pack("4s4si", group, bytes(4), index_of(host))
        opened.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, request)
        opened.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, request)
    else:
        request = struct.pack("16si", group, index_of(host))
        opened.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, request)
    return opened


def send(sender, family, address, port, data=b"hello"):
    zone = (0, index_of(sender)) if family == socket.AF_INET6 else ()
    udp_socket(sender, family).sendto(data, (address, port, *zone))


def arrives(sender, receiver, family=socket.AF_INET, *, multicast=False, address=None, wait=5):
    inbox = udp_socket(receiver, family)
    inbox.settimeout(wait)
    if address is None:
        address = receiver.ipv4 if family == socket.AF_INET else receiver.ipv6
    try:
        send(sender, family, GROUPS[family] if multicast else address, inbox.getsockname()[1])
        return inbox.recv(100) == b"hello"
    except OSError:
        return False


def is_dropped(*arguments, **options):
    return not arrives(*arguments, **options, wait=SILENCE)


def connect(client, server, wait=5):
    listener = server.open_socket()
    listener.bind((server.ipv4, 0))
    listener.listen()
    dialler = client.open_socket()
    dialler.settimeout(wait)
    dialler.connect(listener.getsockname())
    return dialler, listener.accept()[0]


def wait_until(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running_with_argument(argument):
    for command_line in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if argument.encode() in command_line.read_bytes().split(b"\0"):
                return True
    return False


class TestHosts:
    def test_each_has_its_own_name_home_and_interfaces(self, rig):
        hosts = rig.host("alice"), rig.host("bob")
        for host in hosts:
            shown = host.run("sh", "-c", 'uname -n; pwd; echo "$XDG_DATA_HOME"; ls /sys/class/net')
            assert shown.split()[:3] == [host.name, str(host.home), f"{host.home}/.local/share"]
            assert {"eth0", "lo"} <= set(shown.split())
            assert "default" not in host.run("ip", "route", "show", "table", "all")
        assert hosts[0].home != hosts[1].home

    def test_one_family_only(self, rig):
        old, new = rig.host("old", family=Family.IPV4), rig.host("new", family=Family.IPV6)
        both = rig.host("both")
        assert "inet6" not in old.run("ip", "address", "show", "eth0")
        assert "inet " not in new.run("ip", "address", "show", "eth0")
        assert arrives(both, old, socket.AF_INET)
        assert arrives(both, new, socket.AF_INET6)

    def test_duplicate_address_detection_is_optional(self, rig):
        assert "tentative" not in rig.host("quick").run("ip", "address")
        careful = rig.host("careful", detects_duplicate_addresses=True)
        assert "tentative" in careful.run("ip", "address")

    def test_networks_are_separate(self, rig):
        alice, bob = rig.host("alice", dead_ends=2), rig.host("bob", rig.network())
        assert alice.interface.name == "eth2"
        assert is_dropped(alice, bob, multicast=True)
        assert arrives(bob, alice, address=alice.plug_into(bob.interface.network).ipv4)

    @both_families
    def test_an_interface_comes_up_later_and_goes_down(self, rig, family):
        alice, late = rig.host("alice"), rig.host("late", up=False)
        assert is_dropped(alice, late, family, multicast=True)
        for _ in range(2):
            late.interface.bring_up()
            assert arrives(alice, late, family)
            late.interface.bring_down()
            assert is_dropped(alice, late, family)

    def test_sixty_four_come_up_quickly(self, rig):
        started = time.monotonic()
        first, *others = rig.hosts(64)
        assert time.monotonic() - started < 20
        assert all(arrives(first, other) for other in others)


class TestFaults:
    @both_families
    @pytest.mark.parametrize(("fault", "carrier"), [(faults.cut, 1), (faults.pull_cable, 0)])
    def test_cut_and_pulled_cable(self, rig, family, fault, carrier):
        alice, bob = rig.hosts(2)
        with fault(alice):
            assert int(alice.run("cat", "/sys/class/net/eth0/carrier")) == carrier
            assert is_dropped(alice, bob, family, multicast=True)
            assert is_dropped(bob, alice, family, multicast=True)
        assert arrives(alice, bob, family)
        assert arrives(bob, alice, family, multicast=True)

    def test_partition_spares_the_others_and_outlasts_another_fault(self, rig):
        alice, bob, carol = rig.hosts(3)
        with faults.partition(alice, bob):
            faults.cut(alice).restore()
            assert is_dropped(alice, bob)
            assert is_dropped(bob, alice, multicast=True)
            assert arrives(alice, carol)
            assert arrives(carol, bob)
        assert arrives(alice, bob)

    @pytest.mark.parametrize(
        ("percent", "least", "most"), [(0, 200, 200), (30, 100, 180), (100, 0, 0)]
    )
    def test_loss(self, rig, percent, least, most):
        alice, bob = rig.hosts(2)
        outbox, inbox = udp_socket(alice, socket.AF_INET), udp_socket(bob, socket.AF_INET, 9000)
        inbox.settimeout(SILENCE)
        faults.lose_packets(rig.lan, percent=percent)
        for _ in range(200):
            outbox.sendto(b"x", (GROUPS[socket.AF_INET], 9000))
        received = 0
        with contextlib.suppress(TimeoutError):
            while inbox.recv(1):
                received += 1
        assert least <= received <= most

    def test_rate_limit_holds_in_both_directions(self, rig):
        def seconds_for_four_megabits(sender, receiver):
            dialler, accepted = connect(sender, receiver)
            started = time.monotonic()
            threading.Thread(target=dialler.sendall, args=[bytes(500_000)]).start()
            with accepted, accepted.makefile("rb") as stream:
                accepted.settimeout(10)
                assert len(stream.read(500_000)) == 500_000
            return time.monotonic() - started

        alice, bob = rig.hosts(2)
        with faults.limit_rate(alice, megabits_per_second=8):
            assert 0.45 < seconds_for_four_megabits(alice, bob) < 4
            assert 0.45 < seconds_for_four_megabits(bob, alice) < 4
        assert min(seconds_for_four_megabits(alice, bob) for _ in range(3)) < 0.45

    @both_families
    def test_address_change(self, rig, family):
        alice, bob = rig.hosts(2)
        old = bob.ipv4 if family == socket.AF_INET else bob.ipv6
        assert arrives(alice, bob, family, address=old)
        bob.interface.change_address()
        assert is_dropped(alice, bob, family, address=old)
        assert arrives(alice, bob, family)

    @both_families
    def test_network_without_multicast(self, rig, family):
        alice, bob = rig.hosts(2)
        with faults.drop_multicast(rig.lan):
            assert is_dropped(alice, bob, family, multicast=True)
            assert arrives(alice, bob, family)
        assert arrives(alice, bob, family, multicast=True)

    @both_families
    def test_firewall_against_multicast(self, rig, family):
        alice, bob = rig.hosts(2)
        with faults.block_incoming_multicast(bob):
            assert is_dropped(alice, bob, family, multicast=True)
            assert arrives(bob, alice, family, multicast=True)
            assert arrives(alice, bob, family)
        assert arrives(alice, bob, family, multicast=True)

    def test_firewall_against_connections(self, rig):
        alice, bob = rig.hosts(2)
        with faults.block_incoming_connections(bob):
            with pytest.raises(TimeoutError):
                connect(alice, bob, wait=SILENCE)
            connect(bob, alice)[1].close()
        connect(alice, bob)[1].close()


class TestCapture:
    @both_families
    def test_sees_each_packet_once(self, rig, family):
        alice, bob, _ = rig.hosts(3)
        inbox = udp_socket(bob, family, 5353)
        with Capture(rig.lan) as capture:
            for data in (b"question", bytes(4000)):  # The second goes in fragments.
                send(alice, family, GROUPS[family], 5353, data)
                inbox.recv(1)
            assert arrives(alice, bob, family)
        assert capture.mdns_count == 2
        assert capture.contains(b"hello")
        assert not capture.contains(b"never sent")

    def test_overflow_is_an_error(self, rig):
        alice, bob = rig.hosts(2)
        with pytest.raises(RigError, match="outgrew"), Capture(rig.lan, max_bytes=10):
            arrives(alice, bob)


class TestProcesses:
    def test_each_event_is_returned_once(self, rig):
        echo = rig.host("alice").start("cat")
        echo.write('noise\n{"event": "joined", "peer": {"id": "1", "name": "bob"}}\n{"event"')
        echo.write_line(': "joined", "peer": {"id": "2", "name": "carol"}}')
        assert echo.wait_for_event("joined", peer={"name": "carol"})["peer"]["id"] == "2"
        assert echo.start_time < echo.wait_for_event("joined").time < time.monotonic()
        with pytest.raises(WaitError, match=r"(?s)waited.*noise"):
            echo.wait_for_event("joined", timeout=0.05)
        assert len(echo.events("joined")) == 2
        echo.close_input()
        echo.wait_for_exit(0)

    def test_an_exit_ends_the_wait_and_shows_the_output(self, rig):
        process = rig.host("alice").python("-c", "import sys; sys.exit('out of ' + 'luck')")
        with pytest.raises(WaitError, match=r"(?s)exited.*status 1.*out of luck"):
            process.wait_for_event("ready")

    def test_the_terminal_is_the_controlling_one(self, rig):
        # Python's own handler would miss a signal that comes just before it blocks.
        program = (
            "import signal; signal.signal(signal.SIGINT, signal.SIG_DFL);"
            " print('got', open('/dev/tty').readline().upper()); input()"
        )
        process = rig.host("alice").python("-c", program, terminal=True)
        process.write_line("yes")
        process.wait_for_text("got YES")
        process.write("\x03")
        process.wait_for_exit(-signal.SIGINT)

    def test_freeze_thaw_and_kill(self, rig):
        echo = rig.host("alice").start("cat")
        echo.freeze()
        with pytest.raises(WaitError, match="did not read"):
            echo.write(b"awake" + bytes(1 << 21), timeout=SILENCE)
        assert echo.stdout == ""
        echo.thaw()
        echo.wait_for_text("awake")
        echo.kill()
        echo.wait_for_exit(-signal.SIGKILL)

    def test_usage(self, rig):
        program = (
            "print(1); input(); kept = b'x' * 50_000_000, open('/dev/null'); print(2); input()"
        )
        process = rig.host("alice").python("-c", program)
        process.wait_for_text("1")
        before = process.usage()
        process.write_line("")
        process.wait_for_text("2")
        assert process.usage().resident_bytes - before.resident_bytes > 45_000_000
        assert process.usage().descriptors == before.descriptors + 1
        wait_until(lambda: process.usage().context_switches > before.context_switches)

    def test_earshot_runs_without_the_settings_of_the_real_machine(self, rig, monkeypatch):
        monkeypatch.setenv("EARSHOT_BINARY", "/usr/bin/printenv")
        monkeypatch.setenv("EARSHOT_INTERFACES", "lo")
        monkeypatch.setenv("EARSHOT_HOME", "/nowhere")
        alice = rig.host("alice")
        process = alice.earshot("EARSHOT_INTERFACES", "EARSHOT_HOME", "HOME")
        process.wait_for_exit()
        assert process.stdout == f"{alice.home}\n"

    def test_a_missing_tool_is_an_error(self, rig):
        with pytest.raises(RigError, match="no-such-tool was not found"):
            rig.host("alice").start("no-such-tool")


class TestOutsidePrograms:
    @pytest.mark.parametrize("family", [Family.BOTH, Family.IPV6], ids=["both", "ipv6"])
    def test_avahi_and_zeroconf_see_each_other(self, rig, family):
        alice, bob = rig.hosts(2, family=family)
        avahi = Avahi(alice)
        avahi_browser = avahi.browse("_lamp._tcp")
        lamp = python_zeroconf.publish(bob, "Lamp", "_lamp._tcp", 4001, {"room": "hall"})
        avahi_browser.wait_for_text(';4001;"room=hall"')
        lamp.close_input()
        avahi_browser.wait_for_text("-;eth0;")

        zeroconf_browser = python_zeroconf.browse(bob, "_fan._tcp")
        fan = avahi.publish("Fan", "_fan._tcp", 4002, {"speed": "3"})
        zeroconf_browser.wait_for_event("found", name="Fan", port=4002, txt={"speed": "3"})
        fan.send_signal(signal.SIGTERM)
        zeroconf_browser.wait_for_event("lost", name="Fan")


class TestIsolation:
    def test_a_closed_rig_leaves_nothing(self):
        def resources():
            return len(list(Path("/proc/self/fd").iterdir())), threading.active_count()

        marker = f"60.1{os.getpid()}"
        before = resources()
        with Rig() as rig:
            alice = rig.host("alice")
            alice.run("setsid", "--fork", "sleep", marker)
            alice.start("cat", terminal=True).freeze()
            wait_until(lambda: is_running_with_argument(marker))
        wait_until(lambda: not is_running_with_argument(marker))
        wait_until(lambda: not alice.namespace.network_path.exists())
        assert not alice.home.exists()
        assert resources() == before

    @pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
    def test_ending_the_isolation_ends_all_inside(self, ending):
        marker = f"60.2{os.getpid()}"
        script = f"setsid --fork sleep {marker}; sleep 60"
        with subprocess.Popen([REPOSITORY / "scripts/isolated", "sh", "-c", script]) as isolated:
            wait_until(lambda: is_running_with_argument(marker))
            isolated.send_signal(ending)
        wait_until(lambda: not is_running_with_argument(marker))

    def test_the_isolation_has_no_route_and_passes_on_the_exit_status(self):
        command = [REPOSITORY / "scripts/isolated", "sh", "-c", "ip route; ip -6 route; exit 7"]
        result = subprocess.run(command, capture_output=True, timeout=30)
        assert (result.returncode, result.stdout) == (7, b"")

    def test_the_rig_refuses_to_run_elsewhere(self):
        command = ["unshare", "--net", sys.executable, "-Bc", "import rig; rig.Rig()"]
        result = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, timeout=30)
        assert b"only under scripts/isolated" in result.stderr
