"""From what a user submits to the AppWrappers that are created for it."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from pathlib import PurePath
from typing import Annotated, NamedTuple, Protocol, runtime_checkable

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import Finding, errors_in, warning
from kueue_appwrapper.k8s.manifest import Manifest, clone, ensure_map, map_at, text_at
from kueue_appwrapper.k8s.names import is_dns_label, is_object_name
from kueue_appwrapper.plan.build import plan_wrapper
from kueue_appwrapper.validation.validate import UNKNOWN_KIND, validate_create
from kueue_appwrapper.workload.kueue import OFFLINE
from kueue_appwrapper.wrap.arrays import Array, element_of, parse_array
from kueue_appwrapper.wrap.build import WrapOptions, WrapperOptions, wrap
from kueue_appwrapper.wrap.command import check_sbatch, job_for, script_command
from kueue_appwrapper.wrap.edits import PodEdits
from kueue_appwrapper.wrap.flags import Flag, OptionError
from kueue_appwrapper.wrap.permissive import permissive_config
from kueue_appwrapper.wrap.supplies import Attachment, Supplies

MAX_NODES = 10_000


@runtime_checkable
class Named(Protocol):
    name: str


Dependencies = Named | str | Sequence[Named | str] | None


@dataclass(frozen=True)
class Submission(Supplies, PodEdits, WrapperOptions):
    """Every option of `submit`, for both the command and the Client.

    With a `script`, `command` holds its arguments. `manifests` stands in place of both.
    """

    command: Sequence[object] = ()
    _: KW_ONLY
    script: str | PurePath | None = None
    manifests: Sequence[Manifest] = ()
    nodes: Annotated[int, Flag("N", "How many pods run together, one for each rank.")] = 1
    array: Annotated[str | None, Flag("INDEXES", "Such as 0-49%5, 1,3,7 or 0-20:4.")] = None
    after: Annotated[Dependencies, Flag("NAMES", "These must succeed first.")] = ()
    after_any: Annotated[Dependencies, Flag("NAMES", "These must end first.")] = ()

    @property
    def dependencies(self) -> dict[str, list[str]]:
        """The names of the AppWrappers and arrays to wait for, by their flag."""
        return {"after": _names(self.after), "after-any": _names(self.after_any)}


def _names(given: Dependencies) -> list[str]:
    listed = [given] if isinstance(given, str) or hasattr(given, "name") else given or ()
    texts = (str(getattr(each, "name", each)) for each in listed)
    return [name.strip() for text in texts for name in text.split(",")]


class Prepared(NamedTuple):
    name: str
    """Of the AppWrapper or the array. Empty if the cluster will generate it."""
    wrappers: list[Manifest]
    findings: list[Finding]
    is_array: bool = False
    attached: Sequence[Attachment] = ()


def prepare(
    submission: Submission, namespace: str, script_text: str, sent_as: str = ""
) -> Prepared:
    """Return the AppWrappers, which must not be created if a finding is an error.

    Raises OptionError. What depends on the admin's config is left for the cluster to refuse.
    """
    array = _checked(submission)
    name = submission.name or _name_for(submission, array)
    command = [str(word) for word in submission.command]
    if submission.script:
        command = script_command(str(submission.script), script_text, command, sent_as)
    if array is None:
        wrapper, findings = _wrapper(submission, command, namespace, name)
        findings = check_sbatch(script_text) + findings
        return Prepared(text_at(wrapper, "metadata", "name"), [wrapper], findings)
    if not is_dns_label(name):
        problem = "an array's name has at most 63 lower-case letters, digits and '-'"
        raise OptionError("name", problem)
    own = {f"{name}-{index}" for index in array.indexes}
    for option, names in submission.dependencies.items():
        if not own.isdisjoint(names):
            raise OptionError(option, "an array cannot wait for one of its own elements")
    # Only the names differ, so the element with the longest is checked for all.
    last = array.indexes[-1]
    model, findings = _wrapper(
        submission, command, namespace, f"{name}-{last}", (name, array, last)
    )
    indexes = [] if errors_in(findings) else array.indexes
    wrappers = [
        _renamed(submission, command, element_of(model, name, array, i), f"{name}-{i}")
        for i in indexes
    ]
    return Prepared(name, wrappers, check_sbatch(script_text) + findings, is_array=True)


def needing_config(prepared: Prepared) -> list[Finding]:
    """Return a warning for each error that a cluster with the default config would give."""
    found = validate_create(prepared.wrappers[-1], AppWrapperConfig(), OFFLINE).findings
    unless = "unless your admin's config allows it, the cluster refuses this"
    return [warning(each.field, f"{unless}: {each.message}") for each in errors_in(found)]


def _checked(submission: Submission) -> Array | None:
    if not 1 <= submission.nodes <= MAX_NODES:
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
    elif not submission.image:
        raise OptionError("image", "a script or a command needs an image to run in")
    for option, names in submission.dependencies.items():
        if bad := [name for name in names if not is_object_name(name)]:
            raise OptionError(option, f"{bad[0]!r} is not the name of an AppWrapper or an array")
    try:
        return None if submission.array is None else parse_array(submission.array)
    except ValueError as problem:
        raise OptionError("array", str(problem)) from None


def _name_for(submission: Submission, array: Array | None) -> str:
    """Return the first manifest's name, or else a new one for each submission."""
    if submission.manifests:
        metadata = map_at(submission.manifests[0], "metadata")
        if array is None or metadata.get("name"):
            return text_at(metadata, "name") if array else ""
        word = text_at(metadata, "generateName")
    else:
        word = str(submission.script or submission.command[0])
    stem = re.sub("[^a-z0-9]+", "-", PurePath(word).stem.lower()).lstrip("-0123456789")[:30]
    return f"{stem.rstrip('-') or 'job'}-{secrets.token_hex(3)[:5]}"


def _objects(
    submission: Submission, command: list[str], name: str, in_array: bool
) -> list[Manifest]:
    if submission.manifests:
        objects = clone(list(submission.manifests))
        if in_array:
            ensure_map(objects[0], "metadata").pop("generateName", None)
            objects[0]["metadata"]["name"] = name
        return objects
    objects = job_for(name, command, submission.nodes, submission.gpu_count or 0)
    submission.apply_to_pod(objects[0]["spec"]["template"]["spec"])
    return objects


def _wrapper(
    submission: Submission,
    command: list[str],
    namespace: str,
    name: str,
    element: tuple[str, Array, int] | None = None,
) -> tuple[Manifest, list[Finding]]:
    objects = _objects(submission, command, name, element is not None)
    config = permissive_config(objects)
    given = {field.name: getattr(submission, field.name) for field in fields(WrapperOptions)}
    options = replace(WrapOptions(**given), name=name, namespace=namespace)
    wrapped = wrap(objects, options, config, OFFLINE)
    wrapper = wrapped.manifest
    if errors_in(wrapped.findings):
        return wrapper, list(wrapped.findings)
    if submission.manifests:
        submission.apply(wrapper, plan_wrapper(AppWrapper.model_validate(wrapper), config))
    else:
        submission.set_time_limit(wrapper)
    annotations = known.AFTER, known.AFTER_ANY
    for annotation, names in zip(annotations, submission.dependencies.values(), strict=True):
        if names:
            ensure_map(wrapper, "metadata", "annotations")[annotation.key] = ",".join(names)
    wrapper = element_of(wrapper, *element) if element else wrapper
    findings = (*wrapped.findings, *validate_create(wrapper, config, OFFLINE).findings)
    # The cluster's webhook knows whether the namespace has a default queue, and the admin's kinds.
    sure = (each for each in findings if each.code not in (reasons.NO_QUEUE, UNKNOWN_KIND))
    return wrapper, list(dict.fromkeys(sure))


def _renamed(submission: Submission, command: list[str], element: Manifest, name: str) -> Manifest:
    element["metadata"]["name"] = name
    components = element["spec"]["components"]
    if submission.manifests:
        components[0]["template"]["metadata"]["name"] = name
    else:
        objects = _objects(submission, command, name, True)
        for component, template in zip(components, objects, strict=True):
            component["template"] = template
    return element
