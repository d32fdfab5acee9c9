"""Discovery through dns_sd, on Avahi's compatibility library, against our own mDNS."""

import signal
from pathlib import Path

import pytest

from rig import Avahi, Family
from steps import (
    SERVICE_TYPE,
    failure,
    finish,
    join,
    listen,
    open_dumb_chat,
    peer,
    stop,
    talk,
    wait_until,
)

SYSTEM = ("--discovery", "system")


def watch(host, *arguments):
    return host.earshot("peers", "--watch", "--json", *arguments)


def holders_of_mdns_port(host):
    return {line.split('"')[1] for line in host.run("ss", "-Hulnp", "sport = 5353").splitlines()}


@pytest.mark.parametrize("family", [Family.IPV4, Family.IPV6])
def test_each_side_finds_reaches_and_loses_the_other(rig, family):
    alice, bob = rig.host("alice", family=family), rig.host("bob", family=family)
    Avahi(alice)
    watchers = watch(alice, *SYSTEM), watch(bob)
    listeners = listen(bob), listen(alice, *SYSTEM)
    for watcher, listener in zip(watchers, listeners, strict=True):
        assert watcher.wait_for_event("found", peer=peer(listener))["info"]["chat"] == "1"
    finish(alice, "ping", "bob", "--count", "1", *SYSTEM)
    finish(bob, "ping", "alice", "--count", "1")
    assert holders_of_mdns_port(alice) == {"avahi-daemon"}
    for watcher, listener in zip(watchers, listeners, strict=True):
        stop(listener)
        watcher.wait_for_event("lost", peer=peer(listener))


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_both_directions_work_again_after_the_daemon_has_restarted(rig, alice, bob, ending):
    avahi = Avahi(alice)
    watcher, ours, before = watch(alice, *SYSTEM), listen(alice, *SYSTEM), listen(bob)
    watcher.wait_for_event("found", peer=peer(before))
    caller = join(rig.host("carol"), ours)

    avahi.daemon.send_signal(ending)
    wait_until(lambda: not avahi.daemon.is_running, "the daemon had ended")
    talk(caller, ours)
    avahi.start_daemon()

    dave = rig.host("dave")
    after = listen(dave)
    watcher.wait_for_event("found", peer=peer(after))
    watch(dave).wait_for_event("found", peer=peer(ours))
    stop(before)
    watcher.wait_for_event("lost", peer=peer(before))


def test_a_daemon_that_starts_later_is_used_and_its_absence_is_named(alice, bob):
    avahi = Avahi(alice)
    stop(avahi.daemon)
    ours, watcher = listen(alice, *SYSTEM), watch(alice, *SYSTEM)
    for process in (ours, watcher):
        process.wait_for_text("avahi-daemon")
    alice.earshot("doctor", "--json", *SYSTEM).wait_for_text('"cause":"responderFails"')
    assert "does not answer" in failure(alice, "demo", "--timeout", "1", *SYSTEM)["message"]
    avahi.start_daemon()
    watch(bob).wait_for_event("found", peer=peer(ours))
    watcher.wait_for_event("found", peer=peer(listen(bob)))


def test_a_daemon_that_hangs_is_named(alice):
    Avahi(alice).daemon.freeze()
    alice.earshot("doctor", "--json", *SYSTEM).wait_for_text('"cause":"responderFails"')


def test_a_daemon_that_may_not_publish_says_so_and_still_finds_others(alice, bob):
    Avahi(alice, settings="no-publishing.conf")
    listener, ours = listen(bob), listen(alice, *SYSTEM)
    ours.wait_for_text("refuses to publish")
    talk(join(alice, listener, *SYSTEM), listener)


def test_a_new_interface_loses_nobody_and_brings_its_own_devices(rig, alice, bob):
    other = rig.network()
    Avahi(alice)
    watcher, carol = watch(alice, *SYSTEM), listen(rig.host("carol", other))
    watcher.wait_for_event("found", peer=peer(listen(bob)))
    alice.plug_into(other)
    watcher.wait_for_event("found", peer=peer(carol))
    assert not watcher.events("lost")


def test_two_programs_on_one_host_find_each_other(alice):
    Avahi(alice)
    alice.environment["EARSHOT_DISCOVERY"] = " System "
    assert finish(alice, "demo").events("done", messages=6)


def test_more_devices_than_are_looked_up_at_once_are_all_found(alice, bob):
    Avahi(alice)
    avahi = Avahi(bob)
    watcher = watch(alice, *SYSTEM)
    script = """for n in $(seq 10 49); do
        avahi-publish -s lamp$n $0 40$n es.v=1 es.n=lamp$n es.id=$1$n es.in=$2$n &
    done; wait"""
    bob.start("bash", "-c", script, SERVICE_TYPE, "ab" * 31, "cd" * 15)
    wait_until(lambda: len(watcher.events("found")) == 40, "all were found")
    assert avahi.daemon.is_running
    assert not watcher.events("lost")


def test_it_keeps_to_the_chosen_interface(rig):
    other = rig.network()
    alice, bob, carol = rig.host("alice", rig.lan, other), rig.host("bob"), rig.host("carol", other)
    Avahi(alice)
    outside, inside = listen(carol), listen(bob)
    ours = listen(alice, *SYSTEM, "--interface", "eth0")
    watcher = watch(alice, *SYSTEM, "--interface", "eth0")
    watcher.wait_for_event("found", peer=peer(inside))
    watch(bob).wait_for_event("found", peer=peer(ours))
    assert not finish(carol, "peers").events("found", peer=peer(ours))
    assert not watcher.events("found", peer=peer(outside))


def test_a_device_is_reached_at_its_new_address(rig):
    alice, bob = rig.host("alice"), rig.host("bob", family=Family.IPV4)
    Avahi(alice)
    listener, chat = listen(bob), open_dumb_chat(alice, *SYSTEM)
    wait_until(lambda: chat.write_line("/peers") or "bob" in chat.stdout, "bob was listed")
    bob.interface.change_address()
    listing = ("peers", "--timeout", "0.5", *SYSTEM)
    wait_until(lambda: bob.ipv4 in finish(alice, *listing).stdout, "the address was known")
    chat.write_line("/invite bob")
    listener.wait_for_event("joined")


def test_only_those_who_choose_it_need_the_library(alice):
    (library,) = Path("/usr/lib").glob("*/libdns_sd.so.1")
    alice.namespace.bind(Path("/dev/null"), str(library.resolve()))
    assert "libavahi-compat-libdnssd1" in failure(alice, "peers", *SYSTEM)["message"]
    finish(alice, "demo")


def test_a_choice_that_means_nothing_is_refused(alice):
    alice.environment["EARSHOT_DISCOVERY"] = "bonjour"
    assert "built-in or system" in finish(alice, "peers", status=2).stderr
