"""The private key is made only in a home folder, and never travels."""

import shutil

import pytest

from rig.tools import earshot_binary
from steps import failure, finish, identity_file, peer_id
from transfers import make_file, receive


@pytest.fixture
def unlisted(alice):
    """Runs the command as a user whom the system does not list, with no XDG_DATA_HOME."""
    for path in ("/etc/passwd", "/etc/nsswitch.conf"):
        blank = alice.home / path.rpartition("/")[2]
        blank.write_text("passwd: files\n" if "nsswitch" in path else "")
        alice.namespace.bind(blank, path)

    def run(setting, *arguments):
        return alice.start("env", "-u", "XDG_DATA_HOME", setting, earshot_binary(), *arguments)

    return run


@pytest.mark.parametrize("setting", ["HOME=", "HOME=.", "HOME=here", "--unset=HOME"])
def test_with_no_home_no_key_is_made_and_the_error_says_what_to_do(alice, unlisted, setting):
    for command in ("id", "trusted"):
        process = unlisted(setting, command)
        process.wait_for_exit(1)
        assert "HOME" in process.stderr
        assert "--home" in process.stderr
    assert not list(alice.home.rglob("identity"))


def test_with_no_home_the_commands_that_need_none_work(unlisted):
    for arguments in ("id --ephemeral", "id --home state", "key group.key", "generate man"):
        unlisted("HOME=", *arguments.split()).wait_for_exit(0)


def test_a_tilde_that_no_shell_expanded_means_the_home_folder(alice):
    assert peer_id(alice, "--home=~/state") == peer_id(alice, "--home", alice.home / "state")
    finish(alice, "key", "group.key")
    finish(alice, "id", "--key-file=~/group.key")


def keys_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [path for path in files if b"PRIVATE KEY" in path.read_bytes()]


@pytest.mark.parametrize(
    "arguments", [".", ".local/share/earshot", "link", ". --home work/state", ". --ephemeral"]
)
def test_no_identity_is_sent_as_part_of_a_folder(alice, bob, arguments):
    peer_id(alice)
    identity = identity_file(alice)
    make_file(identity.with_name("notes"), 10)
    (alice.home / "link").symlink_to(identity.parent)
    (alice.home / "second name").hardlink_to(identity)
    shutil.copy(identity, alice.home / "backup")
    receive(bob, bob.home / "in")
    sender = finish(alice, "send", "bob", *arguments.split(), status=1)
    assert any("private key" in event["reason"] for event in sender.events("skipped"))
    assert list((bob.home / "in").rglob("notes"))
    assert keys_in(bob.home / "in") == []


def test_a_key_that_the_home_links_to_is_not_sent(alice, bob):
    peer_id(alice)
    identity = identity_file(alice)
    kept = alice.home / "key.pem"
    kept.write_text(identity.read_text().partition("\n")[2])
    identity.unlink()
    identity.symlink_to(kept)
    receive(bob, bob.home / "in")
    assert finish(alice, "send", "bob", ".", status=1).events("sent")
    assert keys_in(bob.home / "in") == []


def test_an_identity_that_is_named_or_linked_to_is_refused(alice, bob):
    peer_id(alice)
    (alice.home / "link").symlink_to(identity_file(alice))
    receive(bob, bob.home / "in")
    for path in ("link", identity_file(alice)):
        assert "private key" in failure(alice, "send", "bob", path)["message"]


def test_another_file_called_identity_is_sent(alice, bob):
    make_file(alice.home / "work/identity", 268)
    receive(bob, bob.home / "in")
    finish(alice, "send", "bob", "work")
