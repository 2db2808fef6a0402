"""What a container would do, read from its command."""

import math
import re
from typing import NamedTuple

from kueue_appwrapper.k8s.manifest import Manifest

_STEP = re.compile(
    r"\bsleep\s+(?P<sleep>\d+\.?\d*|\.\d+|inf(?:inity)?)(?P<unit>[smhd]?)\b"
    r"|\bexit\s+(?P<exit>\d{1,9})\b"
    r"|\bwhile\s+(?:true\b|:)"
)
_TRAP = re.compile(
    r"""\btrap\s+(?:--\s+)?(['"])(?P<action>(?:(?!\1).)*)\1(?P<signals>(?:[ \t]+\w+)+)""", re.DOTALL
)
_VARIABLE = re.compile(r"\$(?:\((\w+)\)|\{(\w+)\}|(\w+))")
_METADATA_FIELD = re.compile(r"metadata\.(labels|annotations)\['(.+)'\]")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


class Script(NamedTuple):
    seconds: float
    exit_code: int


FOREVER = Script(math.inf, 0)

# Fixed scripts for the containers that controllers add, recognized by a phrase in the command.
_INJECTED = {
    "echo waiting for master": Script(0, 0),
    "GCS is ready": Script(0, 0),
    "cleanup_redis_storage": Script(1, 0),
}


def read(container: Manifest, metadata: Manifest) -> Script | None:
    """Add up the sleeps before the first exit. None if the command has neither."""
    command = _TRAP.sub("", _command(container, metadata))
    for mark, script in _INJECTED.items():
        if mark in command:
            return script
    steps = _steps(command)
    # Ray's submitter follows the job's log, and succeeds however the job ends.
    return steps._replace(exit_code=0) if steps and "ray job submit" in command else steps


def on_sigterm(container: Manifest, metadata: Manifest) -> Script | None:
    """Read the command's trap for SIGTERM, if it has one. A trap with no exit lets it run on."""
    for trap in _TRAP.finditer(_command(container, metadata)):
        if {"TERM", "SIGTERM", "15"} & set(trap["signals"].split()):
            exits = re.search(r"\bexit\b", trap["action"])
            return (_steps(trap["action"]) or Script(0, 0)) if exits else FOREVER
    return None


def passes(probe: Manifest) -> bool:
    """Whether a probe passes. Only an exec probe whose command would exit with an error fails."""
    command = " ".join(probe.get("exec", {}).get("command", []))
    script = _steps(command)
    return command != "false" and not (script and script.exit_code)


def _command(container: Manifest, metadata: Manifest) -> str:
    variables = {entry["name"]: _value(entry, metadata) for entry in container.get("env", [])}
    command = " ".join([*container.get("command", []), *container.get("args", [])])
    return _VARIABLE.sub(lambda m: variables.get(m[1] or m[2] or m[3]) or m[0], command)


def _steps(command: str) -> Script | None:
    script = None
    for step in _STEP.finditer(command):
        slept = script.seconds if script else 0.0
        if step["exit"]:
            return Script(slept, int(step["exit"]) % 256)
        if not step["sleep"]:
            return FOREVER
        script = Script(slept + float(step["sleep"]) * _SECONDS[step["unit"]], 0)
    return script


def _value(variable: Manifest, metadata: Manifest) -> str | None:
    path = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath", "")
    field = _METADATA_FIELD.fullmatch(path)
    value: str | None = metadata.get(field[1], {}).get(field[2]) if field else variable.get("value")
    return value
