"""Fixtures for the system tests."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from pages import Pages
from rig import Host, Rig
from rig.disks import Disks


@pytest.fixture
def rig() -> Iterator[Rig]:
    with Rig() as rig:
        yield rig
        # pytest shows this only when the test has failed.
        print(rig.transcript())


@pytest.fixture
def disks(tmp_path: Path) -> Iterator[Disks]:
    with Disks(tmp_path) as disks:
        yield disks


@pytest.fixture
def alice(rig: Rig) -> Host:
    return rig.host("alice")


@pytest.fixture
def bob(rig: Rig) -> Host:
    return rig.host("bob")


@pytest.fixture
def pages(rig: Rig) -> Iterator[Pages]:
    """Any error in a browser's console fails the test. Asking for the rig makes it outlast this."""
    pages = Pages()
    yield pages
    assert pages.errors() == []
