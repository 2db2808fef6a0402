"""From bytes to text, in whatever way an editor or a shell saved them."""

import codecs
import re
from typing import NamedTuple

from kueue_appwrapper.files.errors import FileError

MAX_FILE_BYTES = 8 * 1024 * 1024
REPLACEMENT = "\ufffd"

# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Files that were joined with `cat` have a mark at the start of each.
_MARK_STARTING_A_LINE = re.compile("^\ufeff+", re.MULTILINE)


class Text(NamedTuple):
    content: str
    lossy: bool
    """Some bytes did not decode. That is harmless in a comment, and an error in a value."""


def decode(data: bytes) -> Text:
    if len(data) > MAX_FILE_BYTES:
        raise FileError(1, f"this file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), _unmarked(data))
    try:
        content, lossy = data.decode(encoding), False
    except UnicodeDecodeError:
        content, lossy = data.decode(encoding, errors="replace"), True
    content = content.replace("\r\n", "\n").replace("\r", "\n")
    return Text(_MARK_STARTING_A_LINE.sub("", content), lossy)


def _unmarked(data: bytes) -> str:
    """A manifest starts with an ASCII character, which has a zero byte in UTF-16."""
    if data[:1] == b"\0":
        return "utf-16-be"
    return "utf-16-le" if data[1:2] == b"\0" else "utf-8"
