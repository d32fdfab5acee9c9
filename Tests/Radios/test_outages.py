"""Bluetooth that goes away under a link.

This must run last, as its name sees to. It can leave a virtual controller with two links under one
handle, after which no new process reaches the other device.
"""

from air import run
from moves import chat, expect, finish, talk


def test_a_link_outlives_its_radio_link_the_adapter_and_bluez(alice, bob):
    calling, listening = chat(alice, bob)

    def come_back():
        expect(calling, "resumed")
        talk(calling, listening)

    run("hcitool", "-i", "hci0", "ledc", "42")
    come_back()

    bob.set_bluetooth_power(False)
    try:
        doctor = finish(bob.earshot("doctor", "--json"))
    finally:
        bob.set_bluetooth_power(True)
    assert "switched off" in expect(doctor, "bluetooth", used=False)["problem"]
    come_back()

    bob.stop_bluez()
    try:
        doctor = finish(bob.earshot("doctor", "--json"))
    finally:
        bob.start_bluez()
    assert "not running" in expect(doctor, "bluetooth", used=False)["problem"]
    come_back()
    assert not listening.events("left")
