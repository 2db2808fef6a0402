"""Puts certificates where the sandbox's programs read them."""

from datetime import UTC, datetime
from pathlib import Path

from kueue_appwrapper.k8s import pki


def new_authority(name: str) -> pki.Pair:
    return pki.new_authority(name, "", datetime.now(UTC))


def issue_into(folder: Path, host: str, authority: pki.Pair, *addresses: str) -> pki.Pair:
    """Write `tls.crt` and `tls.key`, valid for `host`, for loopback and for `addresses`."""
    pair = pki.issue(host, authority, datetime.now(UTC), ("127.0.0.1", *addresses), client=True)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tls.crt").write_bytes(pair.certificate)
    (folder / "tls.key").write_bytes(pair.key)
    return pair
