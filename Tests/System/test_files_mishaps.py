"""Whatever mix of mishaps a transfer meets, a final name holds a true file and exit 0 is true."""

import os
import random
import shutil

import pytest

from rig.disks import resize
from steps import finish, start, wait_until
from transfers import KIB, MIB, PARTIAL_PREFIX, differences, final_names, names, receive, scaled

ROOM = 64 * MIB
SEEDS = range(scaled(24, full=200))
SHARDS = 4
RENAMES = "rename,renameat,renameat2"


def kill_at(host, receiver, calls, number):
    """strace counts each thread's calls apart, so a later one may never come."""
    fault = ("-e", f"trace={calls}", "-e", f"inject={calls}:signal=KILL:when={number}")
    quiet = ("-o", "/dev/null")
    host.start("strace", "-f", "-p", str(receiver.pid), *quiet, *fault).wait_for_text("attached")


def send_until_one_ends(host, receiver, *arguments):
    """Gives the sender's status, or None if the receiver died first."""
    sender = host.earshot("send", receiver.events("ready")[0]["link"], *arguments, "--json")
    wait_until(lambda: not (sender.is_running and receiver.is_running), "one side had ended")
    if sender.is_running:
        sender.kill()
    status = sender.wait_for_exit()
    return status if status >= 0 else None


@pytest.mark.parametrize("number", [1, 2, 3])
@pytest.mark.parametrize("on_fuse", [False, True], ids=["native", "fuse"])
def test_a_kill_while_files_get_their_names_leaves_no_duplicate(
    rig, disks, tmp_path, on_fuse, number
):
    inbox = disks.tmpfs(ROOM)
    inbox = disks.sshfs(inbox) if on_fuse else inbox
    alice, bob = rig.host("alice"), rig.host("bob")
    sources = [tmp_path / "a", tmp_path / "b", tmp_path / "c"]
    sources[1].mkdir()
    for path in (sources[0], sources[1] / "inner", sources[2]):
        path.write_bytes(os.urandom(KIB))
    receiver = receive(bob, inbox)
    kill_at(bob, receiver, RENAMES, number)
    assert send_until_one_ends(alice, receiver, *sources) != 0
    for name in final_names(inbox):
        assert differences(tmp_path / name, inbox / name) == []
    receive(bob, inbox)
    finish(alice, "send", "bob", *sources)
    assert names(inbox) == ["a", "b", "c"]
    assert all(differences(path, inbox / path.name) == [] for path in sources)


class Story:
    """One seed's sources, and every content that each of them has had."""

    def __init__(self, seed, folder, inbox):
        self.chance, self.folder, self.inbox = random.Random(seed), folder, inbox
        self.versions = {}
        for name in ("film", "note", *(f"photos/{n % 3}/{n}" for n in range(20))):
            size = 2 * MIB if name == "film" else self.chance.choice([0, 900, 140 * KIB])
            self.write(name, self.chance.randbytes(size))
        self.sources = sorted(folder.iterdir())

    def write(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content)
        self.versions.setdefault(name, set()).add(content)

    def spoil(self, content):
        place = self.chance.randrange(len(content) + 1)
        changed = content[:place] + self.chance.randbytes(3)
        return self.chance.choice([changed + content[place + 3 :], changed, content + changed[-9:]])

    def edit(self):
        name = self.chance.choice(["film", *self.versions])
        self.write(name, self.spoil((self.folder / name).read_bytes()))

    def damage(self):
        kept = sorted(path for path in self.inbox.glob(f"{PARTIAL_PREFIX}*/**/*") if path.is_file())
        for path in self.chance.sample(kept, min(3, len(kept))):
            if self.chance.random() < 0.3:
                path.unlink()
            else:
                path.write_bytes(self.spoil(path.read_bytes()))

    def check(self, status):
        """An update that a kill has cut short may leave a file's two versions side by side."""
        found = set()
        for path in self.inbox.rglob("*"):
            name = str(path.relative_to(self.inbox))
            if path.is_file() and not name.startswith(PARTIAL_PREFIX):
                name = "/".join(part.split()[0] for part in name.split("/"))
                assert path.read_bytes() in self.versions[name], f"{path} is wrong"
                found.add((name, path.read_bytes()))
        for name in self.versions if status == 0 else ():
            assert (name, (self.folder / name).read_bytes()) in found, f"exit 0 without {name}"


@pytest.mark.parametrize("shard", range(SHARDS))
def test_seeded_mixes_of_kills_damage_edits_and_full_disks(rig, disks, tmp_path, shard):
    disk = disks.tmpfs(ROOM)
    places = [disk, disks.bindfs(disk)]
    alice, bob = rig.host("alice"), rig.host("bob")
    for seed in SEEDS[shard::SHARDS]:
        print("seed", seed)
        story = Story(seed, tmp_path / f"source{seed}", places[seed // SHARDS % 2] / f"inbox{seed}")
        chance = story.chance
        for mishap in [*chance.choices(["write", "rename", "full", "sender", None], k=3), None]:
            receiver = start(bob, "receive", "--accept", "all", "--to", story.inbox)
            if mishap == "write":
                kill_at(bob, receiver, "pwrite64", chance.randint(1, 12))
            elif mishap == "rename":
                kill_at(bob, receiver, RENAMES, chance.randint(1, 3))
            elif mishap == "full":
                # As if another program took the room once the offer had been found to fit.
                fault = f"inject=pwrite64:error=ENOSPC:when={chance.randint(1, 12)}+"
                if chance.random() < 0.5:
                    resize(disk, shutil.disk_usage(disk).used + chance.randint(1, 512) * 4 * KIB)
                else:
                    tracer = ("strace", "-f", "-p", str(receiver.pid), "-o", "/dev/null")
                    bob.start(*tracer, "-e", "trace=pwrite64", "-e", fault).wait_for_text(
                        "attached"
                    )
            if mishap == "sender":
                link = receiver.events("ready")[0]["link"]
                sender = alice.earshot("send", link, *story.sources, "--update", "--json")
                sender.wait_for_event("progress")
                sender.kill()
                status = None
            else:
                status = send_until_one_ends(alice, receiver, *story.sources, "--update")
            assert status == 0 or mishap is not None
            receiver.kill()
            resize(disk, ROOM)
            story.check(status)
            for step in chance.choices([story.edit, story.damage], k=3):
                step()
        shutil.rmtree(story.inbox)
