"""Loopback ports for a sandbox.

Each sandbox takes a block below the kernel's ephemeral range, so that no outgoing connection
takes a port while its program is being restarted. Other sandboxes are kept out of it, first by a
claim of the process that creates the sandbox, and then by etcd, which holds its first port.
"""

import secrets
import socket

from kueue_appwrapper.sandbox.errors import SandboxError

BLOCK = 50
_STARTS = range(12000, 32000, BLOCK)


def free_block() -> int:
    for _ in range(200):
        start = secrets.choice(_STARTS)
        if _claim(start) and all(_is_free(port) for port in range(start, start + BLOCK)):
            return start
    raise SandboxError(f"found no {BLOCK} free loopback ports in a row")


def _claim(start: int) -> bool:
    """Claim a block by an abstract socket name, which Linux frees when this process exits."""
    with socket.socket(socket.AF_UNIX) as claim:
        try:
            claim.bind(f"\0kueue-appwrapper-ports-{start}")
        except OSError:
            return False
        claim.detach()
    return True


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True
