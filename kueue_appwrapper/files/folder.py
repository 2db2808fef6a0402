"""Packs a folder of code into an archive, without what Git would ignore."""

import gzip
import io
import os
import re
import stat
import tarfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from kueue_appwrapper.files.errors import FileError
from kueue_appwrapper.files.text import decode

MAX_PACKED_BYTES, MAX_UNPACKED_BYTES, MAX_FILES = 10 * 2**20, 256 * 2**20, 50_000
_NEVER_SENT = re.compile(r"\.git|\.env(\..*)?", re.IGNORECASE)
# The same files always give the same archive. Zip, and so `pip install .`, needs a date after 1980.
_YEAR_2000 = 946_684_800
_UNRUNNABLE = re.compile(rb"\xef\xbb\xbf#!|#![^\n]*\r")

# Each folder that has patterns, the innermost first.
_Rules = list[tuple[Path, GitIgnoreSpec]]


class Packed(NamedTuple):
    archive: bytes
    paths: frozenset[str]
    warnings: list[str]


class _Bounded(io.BytesIO):
    def write(self, data: object, /) -> int:
        written = super().write(data)  # type: ignore[arg-type]
        if self.tell() > MAX_PACKED_BYTES:
            raise OverflowError
        return written


def pack(root: Path) -> Packed:
    """Return a tar.gz of `root`, which is a real path. Raises ValueError or OSError."""
    walked = islice(_walk(root, _rules_above(root)), MAX_FILES + 1)
    found = {path.relative_to(root).as_posix(): path.lstat() for path in walked}
    if len(found) > MAX_FILES:
        raise _too_large(f"{MAX_FILES:,} files", found)
    if sum(each.st_size for each in found.values()) > MAX_UNPACKED_BYTES:
        raise _too_large(f"{MAX_UNPACKED_BYTES >> 20} MiB unpacked", found)
    try:
        packed = _archive(root, found)
    except OverflowError:
        raise _too_large(f"{MAX_PACKED_BYTES >> 20} MiB packed", found) from None
    if not packed.paths:
        raise ValueError("it has no files, other than those that are ignored")
    return packed


def _walk(folder: Path, rules: _Rules) -> Iterator[Path]:
    rules = [*_rules_in(folder, ".gitignore"), *rules]
    for path in sorted(folder.iterdir()):
        is_folder = not path.is_symlink() and path.is_dir()
        if not (_NEVER_SENT.fullmatch(path.name) or _is_ignored(path, is_folder, rules)):
            yield path
            yield from _walk(path, rules) if is_folder else ()


def _rules_above(root: Path) -> _Rules:
    """Return the patterns of the repository around `root`, unless they ignore all of it."""
    rules: _Rules = []
    for folder in (root, *root.parents):
        rules += _rules_in(folder, ".gitignore") if folder != root else ()
        if os.path.exists(folder / ".git"):
            rules += _rules_in(folder, ".git/info/exclude")
            return [] if folder != root and _is_ignored(root, True, rules) else rules
    return []


def _rules_in(folder: Path, name: str) -> _Rules:
    if (path := folder / name).is_symlink() or not path.is_file():
        return []
    try:
        lines = decode(path.read_bytes()).content.split("\n")
    except FileError as problem:
        raise ValueError(f"{path}: {problem.message}") from None
    valid = []
    for line in filter(None, map(_for_one_entry, lines)):
        with suppress(ValueError, re.error):  # Git skips a malformed pattern too.
            GitIgnoreSpec.from_lines([line])
            valid.append(line)
    return [(folder, GitIgnoreSpec.from_lines(valid))]


def _for_one_entry(line: str) -> str:
    """Mark a pattern's end, as a path's is marked. pathspec would also match all that is below."""
    line = re.sub(r"(?<!\\) +$", "", line)
    pattern = re.sub(r"(^|/)\*\*$", r"\1**/*", line.removesuffix("/"))
    return pattern and pattern + ("\0d" if line.endswith("/") else "\0?")


def _is_ignored(path: Path, is_folder: bool, rules: _Rules) -> bool:
    for folder, patterns in rules:
        relative = path.relative_to(folder).as_posix() + ("\0d" if is_folder else "\0f")
        if (ignored := patterns.check_file(relative).include) is not None:
            return ignored
    return False


def _archive(root: Path, found: Mapping[str, os.stat_result]) -> Packed:
    buffer, paths, outside, unrunnable = _Bounded(), set[str](), [], []
    with (
        gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=6, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w", format=tarfile.GNU_FORMAT) as archive,
    ):
        for name, status in found.items():
            path, entry = root / name, tarfile.TarInfo(name)
            entry.mode, entry.mtime = status.st_mode & 0o777, _YEAR_2000
            if stat.S_ISDIR(status.st_mode):
                entry.type = tarfile.DIRTYPE
                archive.addfile(entry)
            elif stat.S_ISREG(status.st_mode):
                entry.size = status.st_size
                with path.open("rb") as file:
                    unrunnable += [name] if _UNRUNNABLE.match(file.peek(256)) else []
                    archive.addfile(entry, file)
                paths.add(name)
            elif stat.S_ISLNK(status.st_mode):
                if not (target := Path(os.path.realpath(path))).is_relative_to(root):
                    outside.append(name)
                    continue
                entry.type = tarfile.SYMTYPE
                entry.linkname = Path(os.path.relpath(target, path.parent)).as_posix()
                archive.addfile(entry)
    problems = {
        "links that lead out of the folder are not sent": outside,
        "Linux cannot run a script that was saved with CRLF or a byte order mark": unrunnable,
    }
    warnings = [f"{problem}: {_few(names)}" for problem, names in problems.items() if names]
    return Packed(buffer.getvalue(), frozenset(paths), warnings)


def _few(names: list[str]) -> str:
    return ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5} more" if names[5:] else "")


def _too_large(limit: str, found: Mapping[str, os.stat_result]) -> ValueError:
    files = Counter({name: s.st_size for name, s in found.items() if stat.S_ISREG(s.st_mode)})
    folders = Counter[str]()
    for name, size in files.items():
        if "/" in name:
            folders[name.partition("/")[0] + "/"] += size
    largest = (files + Counter(dict(folders.most_common(2)))).most_common(6)
    listed = ", ".join(f"{name!r} ({size / 2**20:.1f} MiB)" for name, size in largest)
    fix = "list what the job does not need in .gitignore, and put data on a volume"
    return ValueError(f"it is over the limit of {limit}: {fix}. The largest are {listed}")
