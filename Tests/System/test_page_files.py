"""Files through the owner's page in Chromium."""

from pages import make_picture
from rig import faults
from steps import wait_until
from transfers import KIB, MIB, differences, final_names, make_file, make_folder, receive

_WARNS_BEFORE_UNLOAD = '!dispatchEvent(new Event("beforeunload", {cancelable: true}))'


def test_a_dropped_folder_and_picture_arrive_without_an_invitation(pages, alice, bob, tmp_path):
    sender, receiver = pages.owner(alice), pages.owner(bob)
    album = make_folder(tmp_path / "album", files=3, size=10 * KIB)
    (album / "empty").mkdir()
    make_file(album / "50% a+b & c#?.txt", 0)
    picture = make_picture(tmp_path / "view.png", 64)

    sender.drop(sender.device("bob", "Nearby"), album)
    receiver.answer("wants to send 4 files")
    sender.wait_for_mark("album", "Delivered")
    assert differences(album, receiver.inbox / "album") == []

    sender.drop(sender.find("log"), picture)
    receiver.answer("view.png")
    assert receiver.wait_for_picture("view.png") == 64

    receiver.click("Download view.png", role="link")
    wait_until((receiver.downloads / "view.png").exists, "the picture was downloaded")
    assert differences(picture, receiver.downloads / "view.png") == []


def test_a_picked_folder_and_a_pasted_file_arrive(pages, alice, bob, tmp_path):
    inbox = tmp_path / "inbox"
    receiver = receive(bob, inbox)
    page = pages.owner(alice)
    page.choose("bob")
    album = make_folder(tmp_path / "album", files=3, size=KIB)
    page.pick(album)
    receiver.wait_for_event("received")
    assert differences(album, inbox / "album") == []

    page.evaluate(
        """(() => {
          const clipboardData = new DataTransfer();
          clipboardData.items.add(new File(["pasted"], "note.txt"));
          args[0].dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
        })()""",
        page.find("textbox", "Message"),
    )
    page.confirm("Send from the clipboard", "Send")
    receiver.wait_for_event("received")
    assert (inbox / "note.txt").read_text() == "pasted"


def test_an_upload_and_a_transfer_can_be_cancelled(pages, alice, bob, tmp_path):
    inbox = tmp_path / "inbox"
    receiver = receive(bob, inbox)
    page = pages.owner(alice)
    page.choose("bob")
    faults.limit_rate(alice, megabits_per_second=4)

    page.devtools("Network.enable")
    conditions = {"offline": False, "latency": 0, "downloadThroughput": -1}
    page.devtools("Network.emulateNetworkConditions", uploadThroughput=100 * KIB, **conditions)
    page.pick(make_file(tmp_path / "first.bin", 32 * MIB))
    page.wait_for("args[0].value > 0", page.find("progressbar", "Upload"))
    assert page.evaluate(_WARNS_BEFORE_UNLOAD)
    page.click("Cancel upload")
    page.wait_until_gone("progressbar")
    assert not page.evaluate(_WARNS_BEFORE_UNLOAD)

    page.devtools("Network.emulateNetworkConditions", uploadThroughput=-1, **conditions)
    page.pick(make_file(tmp_path / "second.bin", 32 * MIB))
    page.wait_for("args[0].value > 0", page.find("progressbar", "Transfer"))
    page.entry("iB/s")
    page.click("Cancel")
    page.wait_for_mark("second.bin", "Cancelled")
    receiver.wait_for_event("error")
    assert "first.bin" not in page.find("log").text
    assert final_names(inbox) == []
