"""An address to listen on, as Go programs write it."""

from typing import NamedTuple


class Address(NamedTuple):
    host: str
    """Empty means every interface."""
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @classmethod
    def parse(cls, text: str) -> "Address":
        host, colon, port = text.rpartition(":")
        if not (colon and port.isdecimal() and len(port) <= 5 and 0 < int(port) < 2**16):
            raise ValueError(f"{text!r} is no address: use HOST:PORT or :PORT")
        return cls(host.strip("[]"), int(port))

    @classmethod
    def parse_optional(cls, text: str) -> "Address | None":
        return None if text in ("", "0") else cls.parse(text)
