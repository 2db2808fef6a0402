"""Fills in a submission's options from files: the saved defaults, variables and arguments."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from kueue_appwrapper.api import keys
from kueue_appwrapper.client.local import read_file
from kueue_appwrapper.files import options as files
from kueue_appwrapper.validation.queue_label import queue_holders
from kueue_appwrapper.wrap.arguments import checked
from kueue_appwrapper.wrap.flags import OptionError, flags_of
from kueue_appwrapper.wrap.submission import Submission

FILE_NAME = "appwrapper.toml"
_OF_ONE_SUBMISSION = ("name", "array", "args_file", "after", "after_any")
# A project's file may come from a stranger.
_SECRETS = ("secrets", "secret_env", "pull_secrets")
_PATHS = ("code", "env_file")


def with_files(given: Submission) -> Submission:
    """Return the submission with its defaults, and with its files read. Raises OptionError."""
    given = _with_env_file(given)
    for path, is_project in _default_files():
        table = read_file(FILE_NAME, files.table, path)
        try:
            saved = _with_env_file(checked(Submission, _options(table, path.parent, is_project)))
        except OptionError as problem:
            raise OptionError(FILE_NAME, f"{path}: {problem}") from None
        given = _over(saved, given)
    if given.args_file:
        trials = read_file("args-file", files.argument_lines, Path(given.args_file))
        given = replace(given, trials=trials)
    return given


def _default_files() -> Iterator[tuple[Path, bool]]:
    """Yield the project's file and then the user's. A project ends at its git repository's top."""
    folders = [Path.cwd(), *Path.cwd().parents]
    top = next((n for n, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    nearest = next((each for each in folders[: top + 1] if (each / FILE_NAME).is_file()), None)
    users = user_config_path("kueue-appwrapper", appauthor=False)
    if nearest and nearest != users:
        yield nearest / FILE_NAME, True
    if (users / FILE_NAME).is_file():
        yield users / FILE_NAME, False


def _options(table: Mapping[str, object], folder: Path, is_project: bool) -> dict[str, object]:
    """Return the fields for a file's keys, which are the flags without their dashes."""
    known = {
        spelling.lstrip("-"): field.name
        for field, flag in flags_of(Submission)
        for spelling in (field.name, *flag.spellings(field.name))
    }
    options = {}
    for key, value in table.items():
        if (name := known.get(key)) is None or name in _OF_ONE_SUBMISSION:
            raise OptionError(repr(key), "this is no flag of submit that can have a default")
        if is_project and name in _SECRETS:
            raise OptionError(key, "a project's file cannot ask for secrets: give the flag")
        if name in _PATHS and isinstance(value, str) and "\0" not in value:
            value = (folder / Path(value).expanduser()).resolve()
            if is_project and not value.is_relative_to(folder):
                raise OptionError(key, "a project's file cannot ask for files outside the project")
        options[name] = value
    return options


def _over(saved: Submission, given: Submission) -> Submission:
    if keys.QUEUE_LABEL in (given.labels or {}):
        saved = replace(saved, queue=given.queue)
    if given.manifests:
        # Manifests describe their own pods, and may name their own queue.
        has_queue = given.queue or any(any(queue_holders(each)) for each in given.manifests)

        return given if has_queue else replace(given, queue=saved.queue)
    changes: dict[str, Any] = {}
    for field in fields(given):
        default, own = getattr(saved, field.name), getattr(given, field.name)
        if isinstance(default, Mapping):
            changes[field.name] = {**default, **(own or {})}
        elif own == field.default:
            changes[field.name] = default
    return replace(given, **changes)


def _with_env_file(given: Submission) -> Submission:
    if not given.env_file:
        return given
    from_file = read_file("env-file", files.variables, Path(given.env_file))
    return replace(given, env={**from_file, **(given.env or {})}, env_file=None)
