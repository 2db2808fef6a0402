"""Reads what a job takes from the caller's machine: a script, a folder and variables."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Generic, NamedTuple, TypeVar

from kueue_appwrapper.api.findings import Finding, warning
from kueue_appwrapper.files.errors import FileError
from kueue_appwrapper.files.text import script_text
from kueue_appwrapper.wrap.flags import OptionError
from kueue_appwrapper.wrap.supplies import CODE_FOLDER, Supplies, code_attachment, secret_attachment

T = TypeVar("T")
S = TypeVar("S", bound=Supplies)
# Linux passes no single variable of more than 128 KiB to a program.
_MAX_VARIABLE_BYTES = 120 * 1024
_MOST_WORDS = 1000


class Local(NamedTuple, Generic[S]):
    options: S
    """As they were given, with their attachments."""
    script_text: str
    sent_as: str
    """The script's path within the code, if it can run from there."""
    findings: list[Finding]


def read(options: S, script: str | PurePath | None, words: Sequence[object]) -> Local[S]:
    """Read it all, and warn of each file that `words` name and that stays. Raises OptionError."""
    text = read_file("script", script_text, Path(script)) if script else ""
    attached = [secret_attachment(_values(options.secret_env))] if options.secret_env else []
    root, sent, findings = None, frozenset[str](), []
    if options.code:
        # It is slow to import.
        from kueue_appwrapper.files.folder import pack

        try:
            root = Path(os.path.realpath(os.path.expanduser(options.code)))
            archive, sent, warnings = pack(root)
        except OSError as problem:
            cause = f"{problem.filename!r}: {problem.strerror}" if problem.filename else problem
            raise OptionError("code", f"cannot read {cause}") from None
        except ValueError as problem:
            raise OptionError("code", str(problem)) from None
        attached.append(code_attachment(archive))
        findings = [warning("code", each) for each in warnings]
    findings += [warning("command", each) for each in _left_behind(words, root, sent)]
    sent_as = _within(root, script) if root and script else ""
    if sent_as not in sent or not _runs_as_saved(Path(script or ""), text):
        sent_as = ""
    return Local(replace(options, attached=attached), text, sent_as, findings)


def read_file(option: str, reader: Callable[[Path], T], path: Path) -> T:
    """Return what `reader` makes of an option's file. Raises OptionError."""
    try:
        return reader(path)
    except FileError as problem:
        line = f":{problem.line}" if problem.line else ""
        raise OptionError(option, f"{path}{line}: {problem.message}") from None
    except (OSError, ValueError) as problem:
        cause = getattr(problem, "strerror", problem)
        raise OptionError(option, f"cannot read {path}: {cause}") from None


def _runs_as_saved(script: Path, text: str) -> bool:
    saved = script.read_bytes()
    # Python itself reads any line ends, and UTF-8's byte order mark.
    is_python = script.suffix == ".py" and not text.startswith("#!") and b"\0" not in saved
    return is_python or saved == text.encode()


def _values(names: Sequence[str]) -> dict[str, bytes]:
    for name in names:
        if name not in os.environ and name in os.environ.values():
            raise OptionError("secret-env", "give the variable's name, with no $ before it")
        if not os.environ.get(name):
            raise OptionError("secret-env", f"{name} is not set, or is empty: export it first")
        if len(os.environ[name]) > _MAX_VARIABLE_BYTES:
            raise OptionError("secret-env", f"{name} is over {_MAX_VARIABLE_BYTES >> 10} KiB")
    return {name: os.fsencode(os.environ[name]) for name in names}


def _within(root: Path, path: str | PurePath) -> str:
    real = Path(os.path.realpath(path))
    return real.relative_to(root).as_posix() if real.is_relative_to(root) else ""


def _left_behind(words: Sequence[object], root: Path | None, sent: frozenset[str]) -> Iterator[str]:
    # A word may be `--config=a.yaml`, or a whole command for a shell.
    parts = (p for word in map(str, words) for p in (word, *re.split(r"""[\s=;&|"']+""", word)))
    for name in [*dict.fromkeys(filter(None, parts))][:_MOST_WORDS]:
        if os.path.isabs(name):
            # The image has its own /bin/sh, and a volume may have the same path on both sides.
            if root and os.path.isfile(name) and (inside := _within(root, name)) in sent:
                yield f"{name!r} is {f'{CODE_FOLDER}/{inside}'!r} in the pod"
        elif root is None:
            if os.path.isfile(name):
                yield f"{name!r} is a local file, and is not sent: add `--code .` to send it"
        elif os.path.isfile(root / name):
            if name.startswith("../") or _within(root, root / name) not in sent:
                yield f"{name!r} is not sent, because it is ignored or lies outside the folder"
        elif os.path.isfile(name):
            inside = _within(root, name)
            where = f"is {inside!r} there" if inside in sent else "is not sent"
            yield f"the command starts in the folder of --code, and {name!r} {where}"
