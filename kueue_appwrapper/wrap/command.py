"""The Job that runs a command or a script, on one node or on several."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from kueue_appwrapper.api.findings import Finding, warning
from kueue_appwrapper.k8s.manifest import Manifest, maps_at
from kueue_appwrapper.kinds import JOB_INDEX
from kueue_appwrapper.plan.environment import from_annotation
from kueue_appwrapper.wrap.edits import literal
from kueue_appwrapper.wrap.flags import OptionError
from kueue_appwrapper.wrap.gpus import PROCESSES_PER_NODE

MASTER_PORT = 29500
# Linux passes no single argument of more than 128 KiB to a program.
MAX_SCRIPT_BYTES = 120 * 1024
# The script becomes a file, so that its first line chooses its interpreter as it does at home.
_LAUNCHER = (
    'mkdir -p "${{TMPDIR:-/tmp}}" && f=`mktemp -d`/$1 && printf %s "$0" >"$f" && chmod +x "$f" '
    '&& shift && exec {}"$f" "$@"'
)
_IN_PLACE = 'chmod +x "$0" && exec {}"$0" "$@"'
_SBATCH = re.compile(r"^#SBATCH([^#\n]*)", re.MULTILINE)
_FLAG = re.compile(r"\s(--[a-z][-a-z]*|-[A-Za-z])")
_SHELLS = frozenset({"sh", "bash", "dash", "ash", "zsh"})
_INDEX = re.compile(r"\$[({]?(APPWRAPPER_ARRAY_INDEX|SLURM_ARRAY_TASK_ID)[)}]?")
_SLURM_VARIABLE = re.compile(r"\bSLURM_[A-Z_]{1,40}")
_OUR_VARIABLES = {
    "SLURM_ARRAY_TASK_ID": "APPWRAPPER_ARRAY_INDEX",
    "SLURM_JOB_ID": "APPWRAPPER_NAME",
    "SLURM_JOB_NAME": "APPWRAPPER_NAME",
    "SLURM_NNODES": "NNODES",
    "SLURM_JOB_NUM_NODES": "NNODES",
    "SLURM_NODEID": "NODE_RANK",
    "SLURM_RESTART_COUNT": "APPWRAPPER_ATTEMPT",
}
_SHARED_MEMORY = "/dev/shm"
_OUR_FLAGS = {
    "--name": ("--job-name", "-J"),
    "--queue": ("--partition", "-p"),
    "--priority-class": ("--qos", "-q"),
    "--nodes": ("--nodes", "-N"),
    "--gpus": ("--gres", "--gpus", "--gpus-per-node", "-G"),
    "--cpus": ("--cpus-per-task", "-c"),
    "--memory": ("--mem",),
    "--time": ("--time", "-t"),
    "--grace": ("--signal",),
    "--env": ("--export",),
    "--array": ("--array", "-a"),
    "--after": ("--dependency", "-d"),
}


def script_command(
    file_name: str, text: str, arguments: Sequence[str], sent_as: str = ""
) -> list[str]:
    """Return the command for a script. One that is `sent_as` part of the code runs from there."""
    python = file_name.endswith(".py") and not text.startswith("#!")
    if sent_as:
        return [
            "sh",
            "-c",
            _IN_PLACE.format("python3 " if python else ""),
            f"./{sent_as}",
            *arguments,
        ]
    if len(text.encode()) > MAX_SCRIPT_BYTES:
        problem = f"it is larger than the limit of {MAX_SCRIPT_BYTES >> 10} KiB"
        raise OptionError("script", f"{problem}: put it into the image, or on a volume")
    if not text.strip():
        raise OptionError("script", "it is empty")
    launcher = _LAUNCHER.format("python3 " if python else "")
    return ["sh", "-c", launcher, text, PurePath(file_name).name, *arguments]


class FoundScript(NamedTuple):
    words: slice
    """Its part of the command, without its arguments."""
    in_code: bool


def find_script(command: Sequence[str]) -> FoundScript | None:
    """Return where a stored command has the words of `script_command`, if it has them."""
    for start, word in enumerate(command[2:]):
        for launcher, length in ((_LAUNCHER, 5), (_IN_PLACE, 4)):
            if word in (launcher.format(""), launcher.format("python3 ")):
                return FoundScript(slice(start, start + length), launcher is _IN_PLACE)
    return None


def check_script(text: str) -> Iterator[Finding]:
    """Warn of what works only under Slurm."""
    if theirs := list(dict.fromkeys(_FLAG.findall("".join(_SBATCH.findall(text))))):
        ours = {given: flag for flag, others in _OUR_FLAGS.items() for given in others}
        hints = (f"{ours[f]} for {f}" if f in ours else f"nothing for {f}" for f in theirs[:20])
        yield warning("script", f"#SBATCH lines have no effect: use {', '.join(hints)}")
    if names := list(dict.fromkeys(_SLURM_VARIABLE.findall(text))):
        hints = (f"{_OUR_VARIABLES.get(name, 'nothing')} for {name}" for name in names[:20])
        yield warning("script", f"Slurm's variables are not set: use {', '.join(hints)}")


def check_words(words: Sequence[str]) -> Iterator[Finding]:
    """Warn of a variable that would reach the program as text, because no shell expands it."""
    in_shell, before = False, ""
    for word in words:
        if in_shell and re.fullmatch("-[a-z]*c[a-z]*", before):
            yield from check_script(word)
        elif found := _INDEX.search(word):
            fix = "read the variable in your program, use sh -c, or use --args-file"
            yield warning("command", f"{found[0]} reaches the program as this very text: {fix}")
            return
        in_shell, before = in_shell or PurePath(word).name in _SHELLS, word


def job_for(name: str, command: Sequence[str], nodes: int, gpus: int) -> list[Manifest]:
    """Return the Job, and with several nodes a Service by which the ranks find the first."""
    if any("\0" in word for word in command):
        raise OptionError("command", "it holds a NUL character, which no program can be given")
    if nodes > 1 and (not name[0].isalpha() or "." in name):
        problem = "with several nodes it names a Service"
        raise OptionError("name", f"{problem}, so it must start with a letter and have no dot")
    container: Manifest = {"name": "main", "command": [literal(word) for word in command]}
    pod: Manifest = {"restartPolicy": "Never", "containers": [container]}
    # The Job retries nothing itself, so one rank's failure has the AppWrapper restart all.
    spec: Manifest = {"backoffLimit": 0}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}
    if variables := _rendezvous(name, nodes, gpus):
        container["env"] = variables
    if nodes > 1:
        spec |= {"completionMode": "Indexed", "completions": nodes, "parallelism": nodes}
        pod["subdomain"] = name
    spec["template"] = {"spec": pod}
    return [job, _service(name)] if nodes > 1 else [job]


def add_shared_memory(pod: Manifest) -> None:
    """Replace a container's 64 MiB, too little for a DataLoader. Its use counts as memory."""
    container = pod["containers"][0]
    mounts = maps_at(container, "volumeMounts")
    if all(mount["mountPath"].rstrip("/") != _SHARED_MEMORY for mount in mounts):
        container["volumeMounts"] = [*mounts, {"name": "shm", "mountPath": _SHARED_MEMORY}]
        volume = {"name": "shm", "emptyDir": {"medium": "Memory"}}
        pod["volumes"] = [*maps_at(pod, "volumes"), volume]


def restrict(pod: Manifest) -> None:
    """Give the pod what Pod Security's level `restricted` asks for."""
    pod["securityContext"] = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    for container in (*maps_at(pod, "initContainers"), *pod["containers"]):
        dropped = {"capabilities": {"drop": ["ALL"]}}
        container["securityContext"] = {"allowPrivilegeEscalation": False} | dropped


def _rendezvous(name: str, nodes: int, gpus: int) -> list[Manifest]:
    """Return the variables by which ranks meet. torchrun reads those with the prefix PET_."""
    values: dict[str, Manifest] = {}
    if nodes > 1:
        values = {
            "MASTER_ADDR": {"value": f"{name}-0.{name}"},
            "MASTER_PORT": {"value": str(MASTER_PORT)},
            "NNODES": {"value": str(nodes)},
            "NODE_RANK": from_annotation(JOB_INDEX),
        }
        values |= {f"PET_{key}": value for key, value in values.items()}
    if gpus:
        values[PROCESSES_PER_NODE] = {"value": str(gpus)}
    return [{"name": key} | value for key, value in values.items()]


def _service(name: str) -> Manifest:
    spec = {
        "clusterIP": "None",
        "publishNotReadyAddresses": True,
        "selector": {"batch.kubernetes.io/job-name": name},
    }
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}
