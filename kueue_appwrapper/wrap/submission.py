"""From what a user submits to the AppWrappers that are created for it."""

import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from pathlib import PurePath
from typing import Annotated, NamedTuple, Protocol, runtime_checkable

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import Finding, errors_in, warning
from kueue_appwrapper.k8s.manifest import (
    Manifest,
    clone,
    ensure_map,
    map_at,
    maps_at,
    share_texts,
    text_at,
)
from kueue_appwrapper.k8s.names import is_dns_label, is_object_name
from kueue_appwrapper.plan.build import plan_wrapper
from kueue_appwrapper.plan.model import Plan
from kueue_appwrapper.podgroup import AUTO
from kueue_appwrapper.validation.validate import UNKNOWN_KIND, validate_create
from kueue_appwrapper.workload.kueue import OFFLINE
from kueue_appwrapper.wrap.arrays import MAX_ELEMENTS, Array, array_of, element_of
from kueue_appwrapper.wrap.build import WrapOptions, WrapperOptions, wrap
from kueue_appwrapper.wrap.command import (
    add_shared_memory,
    check_script,
    check_words,
    job_for,
    restrict,
    script_command,
)
from kueue_appwrapper.wrap.edits import PodEdits
from kueue_appwrapper.wrap.flags import FILLED_IN, Flag, OptionError
from kueue_appwrapper.wrap.output import Output
from kueue_appwrapper.wrap.permissive import permissive_config
from kueue_appwrapper.wrap.supplies import Supplies

MAX_NODES = 10_000
_SOUNDS_SECRET = re.compile(r"(^|_)(TOKEN|SECRET|PASSWORD|(API|ACCESS|SECRET)_KEY)$")


@runtime_checkable
class Named(Protocol):
    name: str


Dependencies = Named | str | Sequence[Named | str] | None


@dataclass(frozen=True)
class Submission(Output, Supplies, PodEdits, WrapperOptions):
    """Every option of `submit`, for both the command and the Client.

    With a `script`, `command` holds its arguments. `manifests` stands in place of both.
    """

    command: Sequence[object] = ()
    _: KW_ONLY
    script: str | PurePath | None = None
    manifests: Sequence[Manifest] = ()
    nodes: Annotated[int | None, Flag("N", "How many pods run together, one for each rank.")] = None
    array: Annotated[str | range | None, Flag("INDEXES", "Such as 0-49%5, 1,3,7 or 0-20:4.")] = None
    args_file: Annotated[
        str | PurePath | None, Flag("FILE", "Make an array, with each line as a trial's arguments.")
    ] = None
    env_file: Annotated[str | PurePath | None, Flag("FILE", "Variables, as in a .env file.")] = None
    after: Annotated[Dependencies, Flag("NAMES", "These must succeed first.")] = ()
    after_any: Annotated[Dependencies, Flag("NAMES", "These must end first.")] = ()
    trials: Sequence[Sequence[str]] | None = field(default=None, metadata=FILLED_IN)
    """The further arguments of each element. The Client reads them from `args_file`."""
    flavor_spec: Manifest | None = field(default=None, metadata=FILLED_IN)
    """The ResourceFlavor that `gpus` names. The Client reads this and the next from the cluster."""
    restricted: bool = field(default=False, metadata=FILLED_IN)

    @property
    def changes_pods(self) -> bool:
        return super().changes_pods or bool(self.flavor_spec)

    def apply_to_pod(self, spec: Manifest) -> None:
        super().apply_to_pod(spec)
        if self.flavor_spec:
            ensure_map(spec, "nodeSelector").update(self.flavor_spec["nodeLabels"])
            for taint in maps_at(self.flavor_spec, "nodeTaints"):
                toleration = {key: taint[key] for key in ("key", "value", "effect") if key in taint}
                spec["tolerations"] = [*maps_at(spec, "tolerations"), toleration]

    @property
    def dependencies(self) -> dict[str, list[str]]:
        """The names of the AppWrappers and arrays to wait for, by their flag."""
        return {"after": _names(self.after), "after-any": _names(self.after_any)}


def _names(given: Dependencies) -> list[str]:
    listed = [given] if isinstance(given, str) or hasattr(given, "name") else given or ()
    texts = (str(getattr(each, "name", each)) for each in listed)
    return [name.strip() for text in texts for name in text.split(",")]


class Script(NamedTuple):
    text: str = ""
    sent_as: str = ""
    """Its path within the code, if it runs from there."""


class Prepared(NamedTuple):
    name: str
    """Of the AppWrapper or the array. Empty if the cluster will generate it."""
    wrappers: list[Manifest]
    findings: list[Finding]
    is_array: bool = False
    submission: Submission = Submission()
    """What they were made from, with the name that was chosen."""
    script: Script = Script()

    @property
    def plan(self) -> Plan:
        """That of its first AppWrapper."""
        return _plan_of(self.wrappers[0])


def _plan_of(wrapper: Manifest) -> Plan:
    config = permissive_config([each["template"] for each in wrapper["spec"]["components"]])
    return plan_wrapper(AppWrapper.model_validate(wrapper), config)


def prepare(submission: Submission, namespace: str, script: Script) -> Prepared:
    """Return the AppWrappers, which must not be created if a finding is an error.

    Raises OptionError. What depends on the admin's config is left for the cluster to refuse.
    """
    array = _checked(submission)
    name = submission.name or _name_for(submission, array)
    command = [str(word) for word in submission.command]
    trials = submission.trials or ()
    warnings = [*check_script(script.text), *check_words(command)]
    warnings += _check_variables(submission.env or ())
    if submission.script:
        command = script_command(str(submission.script), script.text, command, script.sent_as)
    origin = replace(submission, name=name), script
    if array is None:
        wrapper, findings = _wrapper(submission, command, namespace, name)
        name = text_at(wrapper, "metadata", "name")
        return Prepared(name, [wrapper], warnings + findings, False, *origin)
    if not is_dns_label(name):
        problem = "an array's name has at most 63 lower-case letters, digits and '-'"
        raise OptionError("name", problem)
    own = {f"{name}-{index}" for index in array.indexes}
    for option, names in submission.dependencies.items():
        if not own.isdisjoint(names):
            raise OptionError(option, "an array cannot wait for one of its own elements")
    # Only the names differ, so the element with the longest is checked for all.
    last = array.indexes[-1]
    place = command, namespace, f"{name}-{last}", (name, array, last)
    if errors_in(findings := _wrapper(submission, *place)[1]):
        return Prepared(name, [], warnings + findings, True, *origin)
    # A claim for GPUs is named after its element, so those are added last.
    model, wrappers = _wrapper(replace(submission, gpus=None), *place)[0], []
    plan = _plan_of(model)
    for index in array.indexes:
        words = [*command, *(trials[index] if trials else ())]
        element = element_of(model, name, array, index)
        submission.apply_gpus(_renamed(submission, words, element, f"{name}-{index}"), plan)
        wrappers.append(share_texts(element))
    return Prepared(name, wrappers, warnings + findings, True, *origin)


def _check_variables(names: Iterable[str]) -> Iterator[Finding]:
    for name in filter(_SOUNDS_SECRET.search, names):
        problem = f"everyone who can read the AppWrapper can read {name}"
        yield warning("env", f"{problem}: if that is a secret, use --secret-env {name}")


def needing_config(prepared: Prepared) -> list[Finding]:
    """Return a warning for each error that a cluster with the default config would give."""
    found = validate_create(prepared.wrappers[-1], AppWrapperConfig(), OFFLINE).findings
    unless = "unless your admin's config allows it, the cluster refuses this"
    return [warning(each.field, f"{unless}: {each.message}") for each in errors_in(found)]


def _checked(submission: Submission) -> Array | None:
    if submission.nodes is not None and not 1 <= submission.nodes <= MAX_NODES:
        raise OptionError("nodes", f"expected a number from 1 to {MAX_NODES:,}")
    if submission.manifests:
        if submission.command or submission.script:
            raise OptionError("filename", "give manifests, or a script or command, but not both")
        if submission.trials is not None:
            raise OptionError("args-file", "it needs a script or a command, and not manifests")
        if submission.output:
            raise OptionError("output", "it needs a script or a command, and not manifests")
        if submission.nodes not in (None, 1):
            raise OptionError("nodes", "manifests have their own number of pods")
        if submission.array is not None and len(submission.manifests) > 1:
            problem = "objects that refer to each other cannot be renamed for each element"
            raise OptionError("array", f"{problem}: give one object, and create the rest yourself")
    elif not (submission.command or submission.script):
        raise OptionError("command", "give a script, manifests, or a command")
    elif not submission.image:
        raise OptionError("image", "a script or a command needs an image to run in")
    for option, names in submission.dependencies.items():
        if bad := [name for name in names if not is_object_name(name)]:
            raise OptionError(option, f"{bad[0]!r} is not the name of an AppWrapper or an array")
    trials = None if submission.trials is None else len(submission.trials)
    if trials is not None and not 1 <= trials <= MAX_ELEMENTS:
        raise OptionError("args-file", f"expected 1 to {MAX_ELEMENTS:,} lines of arguments")
    try:
        return array_of(submission.array, trials)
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
    objects = job_for(name, command, submission.nodes or 1, submission.gpu_count or 0)
    submission.apply_to_pod(pod := objects[0]["spec"]["template"]["spec"])
    add_shared_memory(pod)
    if submission.restricted:
        restrict(pod)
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
    given = {each.name: getattr(submission, each.name) for each in fields(WrapperOptions)}
    options = replace(WrapOptions(**given), name=name, namespace=namespace)
    wrapped = wrap(objects, options, config, OFFLINE)
    wrapper = wrapped.manifest
    if errors_in(wrapped.findings):
        return wrapper, list(wrapped.findings)
    if submission.manifests:
        submission.apply(wrapper, _plan_of(wrapper))
    else:
        submission.set_time_limit(wrapper)
        if (submission.nodes or 1) > 1:
            ensure_map(wrapper, "metadata", "annotations").setdefault(known.POD_GROUP.key, AUTO)
        submission.apply_gpus(wrapper, _plan_of(wrapper))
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
