"""Decodes a file's bytes, in whichever encoding an editor or a shell saved them."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from kueue_appwrapper.files.errors import FileError

MAX_FILE_BYTES = 8 * 1024 * 1024
REPLACEMENT = "\ufffd"

# Files that were joined with `cat` may each start with a byte order mark.
_MARK_STARTING_A_LINE = re.compile("^\ufeff+", re.MULTILINE)


class Text(NamedTuple):
    content: str
    lossy: bool
    """Some bytes did not decode. That is harmless in a comment, and an error in a value."""


def decode(data: bytes) -> Text:
    if len(data) > MAX_FILE_BYTES:
        raise FileError(1, f"this file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    encoding = json.detect_encoding(data)
    content = data.decode(encoding, "replace")
    lossy = content != data.decode(encoding, "ignore")
    content = content.replace("\r\n", "\n").replace("\r", "\n")
    return Text(_MARK_STARTING_A_LINE.sub("", content), lossy)


def script_text(path: Path) -> str:
    """Return a script as Linux expects it, however it was saved. Nothing else in it is changed."""
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as problem:
        line = data.count(b"\n", 0, problem.start) + 1
        raise FileError(line, "this is not UTF-8 text: save the script as UTF-8") from None
    return text.replace("\r\n" if "\n" in text else "\r", "\n")
