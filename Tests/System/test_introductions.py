"""An introduction is not consent, and a group still takes few answers."""

from steps import (
    finish,
    join,
    listen,
    open_dumb_chat,
    pair,
    peer,
    say,
    start,
    texts,
    wait_until_joined,
)
from web import serve


def group(rig, *names):
    members = [listen(rig.host(names[0]))]
    for name in names[1:]:
        members.append(join(rig.host(name), members[0], "--accept", "all"))
        for other in members[1:-1]:
            wait_until_joined(members[-1], other)
    return members


def test_a_password_piped_to_a_paired_device_reaches_it_alone(rig):
    laptop, desktop_host = rig.host("laptop"), rig.host("desktop")
    pair(laptop, desktop_host)
    colleague = listen(rig.host("colleague"))
    desktop = join(desktop_host, colleague)
    sender = join(laptop, desktop)
    sender.wait_for_event("warning", code="declined", peer=peer(colleague))
    say(sender, "hunter2", desktop)
    say(desktop, "afterwards", colleague)
    assert texts(colleague) == ["afterwards"]
    assert colleague.events("joined", peer=peer(sender)) == []


def test_piped_lines_pass_by_members_that_were_not_named(rig, alice):
    named, other = group(rig, "bob", "carol")
    sender = finish(alice, "chat", "bob", "--accept", "all", "--wait-for", "2", typed="secret\n")
    other.wait_for_event("left", peer=peer(sender))
    assert (texts(named), texts(other)) == (["secret"], [])


def test_a_line_for_everyone_waits_for_the_whole_group(rig, alice):
    members = group(rig, "bob", "carol", "dave")
    finish(alice, "chat", "bob", "--everyone", "--accept", "all", typed="for all\n")
    assert [texts(member) for member in members] == [["for all"]] * 3


def test_a_line_for_everyone_fails_for_one_who_is_not_let_in(rig, alice):
    named, _ = group(rig, "bob", "carol")
    sender = finish(alice, "chat", "bob", "--everyone", typed="for all\n", status=1)
    assert "carol" in sender.events("error", code="unconfirmed")[0]["message"]
    assert texts(named) == ["for all"]


def test_a_newcomer_who_calls_answers_once_for_the_whole_group(rig, alice):
    group(rig, "bob", "carol", "dave", "erin")
    newcomer = open_dumb_chat(alice, "bob")
    newcomer.wait_for_text("introduced by bob")
    assert all(name in newcomer.stdout for name in ("carol", "dave", "erin"))
    assert newcomer.stdout.count("joined.") == 1
    newcomer.write_line("/accept")
    newcomer.wait_for_text("joined.", count=4)
    assert newcomer.stdout.count("wants to chat") == 1


def test_an_invitation_shows_the_members_and_each_member_is_asked_once(rig, alice, bob):
    host = open_dumb_chat(alice)
    member = open_dumb_chat(bob, "alice")
    host.wait_for_text("wants to chat")
    host.write_line("/accept")
    host.wait_for_text("joined.")
    newcomer = open_dumb_chat(rig.host("carol"))
    host.write_line("/invite carol")
    newcomer.wait_for_text("wants to chat, together with bob (")
    newcomer.write_line("/accept")
    member.wait_for_text("introduced by alice")
    member.write_line("/accept")
    for person in (host, member, newcomer):
        person.wait_for_text("joined.", count=2)
        assert person.stdout.count("wants to chat") == 1


def test_a_typed_line_is_not_private_just_because_one_member_is_here(rig, alice):
    hub, _ = group(rig, "bob", "carol")
    newcomer = open_dumb_chat(alice, "bob")
    newcomer.wait_for_text("introduced by bob")
    newcomer.write_line("hello")
    assert hub.wait_for_event("message", text="hello")["private"] is False


def test_a_group_key_needs_no_answer(rig, tmp_path):
    key = tmp_path / "key"
    hosts = rig.hosts(3)
    finish(hosts[0], "key", key)
    first = start(hosts[0], "chat", "--key-file", key)
    second, third = (join(host, first, "--key-file", key) for host in hosts[1:])
    wait_until_joined(second, third)


def test_a_disconnected_device_stays_out_until_it_is_invited(rig, alice, bob):
    hub, carol = listen(bob), rig.host("carol")
    unwanted = join(carol, hub, "--accept", "all")
    _, owner = serve(alice, "--accept", "all")
    news = owner.events()
    owner.do("invite", conversation=news.listed("conversations", name="bob")["id"])
    device = news.listed("conversations", name="carol", state="connected")["id"]
    owner.do("disconnect", conversation=device)
    unwanted.wait_for_event("left", reason="removed")
    unwanted.close_input()
    hub.wait_for_event("left")
    assert finish(carol, "chat", "alice", status=1).events("error", code="removed")
    # Under a new name, since overviews that are still unread list the programs that have ended.
    again = listen(carol, "--name", "returned")
    news.listed("conversations", name="returned", state="nearby")
    owner.do("invite", conversation=device)
    again.wait_for_event("joined", peer={"name": "alice"})
