"""Fixtures for the system tests."""

from collections.abc import Iterator

import pytest

from rig import Host, Rig


@pytest.fixture
def rig() -> Iterator[Rig]:
    with Rig() as rig:
        yield rig
        # pytest shows this only when the test has failed.
        print(rig.transcript())


@pytest.fixture
def alice(rig: Rig) -> Host:
    return rig.host("alice")


@pytest.fixture
def bob(rig: Rig) -> Host:
    return rig.host("bob")
