"""The two ways in which the rig fails."""


class RigError(Exception):
    """The rig could not do what it was asked to."""


class WaitError(AssertionError):
    """A program did not do what the test waited for."""
