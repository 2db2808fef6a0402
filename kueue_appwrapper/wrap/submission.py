"""From what a user submits to the AppWrappers that are created for it."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import NamedTuple

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import Finding, errors_in
from kueue_appwrapper.k8s.manifest import Manifest, clone, ensure_map, map_at, text_at
from kueue_appwrapper.k8s.names import is_dns_label, is_object_name
from kueue_appwrapper.validation.validate import validate_create
from kueue_appwrapper.workload.kueue import OFFLINE
from kueue_appwrapper.wrap import build
from kueue_appwrapper.wrap.arrays import Array, element_of, parse_array
from kueue_appwrapper.wrap.command import check_sbatch, job_for, script_command
from kueue_appwrapper.wrap.edits import Edits, OptionError, check_texts

MAX_NODES = 10_000


class Script(NamedTuple):
    file_name: str
    text: str


@dataclass(frozen=True)
class Submission:
    """With a `script`, `command` holds its arguments. `manifests` stands in place of both."""

    command: Sequence[str] = ()
    script: Script | None = None
    manifests: Sequence[Manifest] = ()
    request: build.Request = field(default_factory=build.Request)
    edits: Edits = field(default_factory=Edits)
    nodes: int = 1
    array: str | None = None
    after: Sequence[str] = ()
    after_any: Sequence[str] = ()


class Prepared(NamedTuple):
    name: str
    """Of the AppWrapper or the array. Empty if the cluster will generate it."""
    wrappers: list[Manifest]
    findings: list[Finding]
    is_array: bool = False


def prepare(submission: Submission) -> Prepared:
    """Raises OptionError. If a finding is an error, the AppWrappers must not be created."""
    array = _checked(submission)
    name = submission.request.name or _name_for(submission, array)
    if array is None:
        wrapper, findings = _wrapper(submission, name)
        return Prepared(text_at(wrapper, "metadata", "name"), [wrapper], findings)
    if not is_dns_label(name):
        raise OptionError(
            "name", "an array's name has at most 63 lower-case letters, digits and '-'"
        )
    own = {f"{name}-{index}" for index in array.indexes}
    for option, names in (("after", submission.after), ("after-any", submission.after_any)):
        if not own.isdisjoint(names):
            raise OptionError(option, "an array cannot wait for one of its own elements")
    # Only the names differ, so the element with the longest is checked for all.
    last = array.indexes[-1]
    model, findings = _wrapper(submission, f"{name}-{last}", (name, array, last))
    if errors_in(findings):
        return Prepared(name, [], findings, is_array=True)
    wrappers = [_renamed(submission, model, name, array, index) for index in array.indexes]
    return Prepared(name, wrappers, findings, is_array=True)


def _checked(submission: Submission) -> Array | None:
    check_texts(name=submission.request.name)
    if not (isinstance(submission.nodes, int) and 1 <= submission.nodes <= MAX_NODES):
        raise OptionError("nodes", f"expected a number from 1 to {MAX_NODES:,}")
    if submission.manifests:
        if submission.command or submission.script:
            raise OptionError("filename", "give manifests, or a script or command, but not both")
        if submission.nodes != 1:
            raise OptionError("nodes", "manifests have their own number of pods")
        if submission.array and len(submission.manifests) > 1:
            problem = "objects that refer to each other cannot be renamed for each element"
            raise OptionError("array", f"{problem}: give one object, and create the rest yourself")
    elif not (submission.command or submission.script):
        raise OptionError("command", "give a script, manifests, or a command")
    elif not submission.edits.image:
        raise OptionError("image", "a script or a command needs an image to run in")
    for option, names in (("after", submission.after), ("after-any", submission.after_any)):
        if bad := [name for name in names if not is_object_name(name)]:
            raise OptionError(option, f"{bad[0]!r} is not the name of an AppWrapper or an array")
    try:
        return None if submission.array is None else parse_array(submission.array)
    except ValueError as problem:
        raise OptionError("array", str(problem)) from None


def _name_for(submission: Submission, array: Array | None) -> str:
    """Manifests have their own name. Anything else gets a new one for each submission."""
    if submission.manifests:
        metadata = map_at(submission.manifests[0], "metadata")
        if array is None or metadata.get("name"):
            return text_at(metadata, "name") if array else ""
        word = text_at(metadata, "generateName")
    else:
        word = submission.script.file_name if submission.script else submission.command[0]
    stem = re.sub("[^a-z0-9]+", "-", PurePath(word).stem.lower()).lstrip("-0123456789")[:30]
    return f"{stem.rstrip('-') or 'job'}-{secrets.token_hex(3)[:5]}"


def _objects(submission: Submission, name: str, in_array: bool) -> list[Manifest]:
    if submission.manifests:
        objects = clone(list(submission.manifests))
        if in_array:
            ensure_map(objects[0], "metadata").pop("generateName", None)
            objects[0]["metadata"]["name"] = name
        return objects
    script, command = submission.script, submission.command
    words = script_command(*script, command) if script else command
    objects = job_for(name, words, submission.nodes, submission.edits.gpus or 0)
    submission.edits.apply_to_pod(objects[0]["spec"]["template"]["spec"])
    return objects


def _wrapper(
    submission: Submission, name: str, element: tuple[str, Array, int] | None = None
) -> tuple[Manifest, list[Finding]]:
    config, edits = AppWrapperConfig(), submission.edits
    objects = _objects(submission, name, element is not None)
    wrapped = build.wrap(objects, replace(submission.request, name=name), config, OFFLINE)
    if errors_in(wrapped.findings):
        return wrapped.manifest, list(wrapped.findings)
    wrapper = wrapped.manifest
    (edits if submission.manifests else Edits(time=edits.time)).apply(wrapper)
    for annotation, names in (
        (known.AFTER, submission.after),
        (known.AFTER_ANY, submission.after_any),
    ):
        if names:
            ensure_map(wrapper, "metadata", "annotations")[annotation.key] = ",".join(names)
    wrapper = element_of(wrapper, *element) if element else wrapper
    of_script = check_sbatch(submission.script.text) if submission.script else []
    findings = (*of_script, *wrapped.findings, *validate_create(wrapper, config, OFFLINE).findings)
    # The cluster's webhook knows whether the namespace has a default queue, and warns if not.
    sure = (each for each in findings if each.code != reasons.NO_QUEUE)
    return wrapper, list(dict.fromkeys(sure))


def _renamed(
    submission: Submission, model: Manifest, name: str, array: Array, index: int
) -> Manifest:
    element, own = element_of(model, name, array, index), f"{name}-{index}"
    element["metadata"]["name"] = own
    components = element["spec"]["components"]
    if submission.manifests:
        components[0]["template"]["metadata"]["name"] = own
    else:
        for component, template in zip(components, _objects(submission, own, True), strict=True):
            component["template"] = template
    return element
