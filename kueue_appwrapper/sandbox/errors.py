"""The sandbox's exceptions."""


class SandboxError(Exception):
    """A failure whose message is written for the user."""
