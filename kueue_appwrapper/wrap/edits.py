"""Applies a user's options, such as an image or a number of GPUs, to an AppWrapper's pods."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from typing import Annotated

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.k8s.manifest import Manifest, ensure_map, map_at, maps_at
from kueue_appwrapper.k8s.names import is_object_name
from kueue_appwrapper.k8s.paths import PathError, pod_template_at
from kueue_appwrapper.k8s.quantities import parse_quantity
from kueue_appwrapper.k8s.times import parse_duration, without_days
from kueue_appwrapper.plan.model import Plan
from kueue_appwrapper.wrap.flags import Flag, OptionError

GPU = "nvidia.com/gpu"
PROCESSES_PER_NODE = "PET_NPROC_PER_NODE"
_VARIABLE = re.compile(r"[-._a-zA-Z][-._a-zA-Z0-9]*")
_LEAST_MEMORY = 2**20


def check_texts(**options: object) -> None:
    for option, given in options.items():
        if not isinstance(given, str):
            raise OptionError(option, f"expected the text of its flag, but found {given!r}")


def literal(text: str) -> str:
    """Escape a command's word or a variable, in which Kubernetes expands `$(NAME)` and `$$`."""
    return re.sub(r"\$(?=[$(])", "$$", text)


@dataclass(frozen=True, kw_only=True)
class Edits:
    """The options of both `submit` and `rerun`. What is left empty stays as it is.

    Creating this raises OptionError for a bad value.
    """

    image: Annotated[str, Flag("IMAGE", "The container image.")] = ""
    gpus: Annotated[int | None, Flag("N", "NVIDIA GPUs for each node.")] = None
    cpus: Annotated[float | str | None, Flag("N", "CPUs for each node, such as 4 or 500m.")] = None
    memory: Annotated[str, Flag("SIZE", "Memory for each node, such as 16Gi.")] = ""
    time: Annotated[str, Flag("DURATION", "The time limit, such as 4h.")] = ""

    def __post_init__(self) -> None:
        check_texts(image=self.image)
        if self.gpus is not None and not (isinstance(self.gpus, int) and self.gpus >= 0):
            raise OptionError("gpus", "expected a whole number that is not negative")
        _check_quantity("cpus", self.cpus)
        _check_quantity("memory", self.memory or None)
        _check_duration("time", self.time)

    @property
    def changes_pods(self) -> bool:
        return bool(self.image or self.cpus or self.memory) or self.gpus is not None

    def set_time_limit(self, wrapper: Manifest) -> None:
        if self.time:
            limit = without_days(self.time)
            ensure_map(wrapper, "metadata", "annotations")[known.TIME_LIMIT.key] = limit

    def apply(self, wrapper: Manifest, plan: Plan) -> None:
        """Change `wrapper` in place: the first container of each pod set that is not a helper's."""
        self.set_time_limit(wrapper)
        if not self.changes_pods:
            return
        if not (specs := list(_pod_specs(wrapper, plan))):
            raise OptionError("image and resources", "it has no pod template of its own to change")
        for spec in specs:
            self.apply_to_pod(spec)

    def apply_to_pod(self, spec: Manifest) -> None:
        container = spec["containers"][0]
        if self.image:
            container["image"] = self.image
        self._follow_gpus(container)
        self._set_resources(container)

    def _follow_gpus(self, container: Manifest) -> None:
        """Update the number of processes that torchrun starts, if it was the number of GPUs."""
        before = str(map_at(container, "resources", "limits").get(GPU))
        for variable in maps_at(container, "env") if self.gpus is not None else ():
            if variable == {"name": PROCESSES_PER_NODE, "value": before}:
                variable["value"] = str(self.gpus or 1)

    def _set_resources(self, container: Manifest) -> None:
        """Set the requests. Memory and GPUs are also limits, and CPU only where it had one."""
        for name, amount in (("cpu", self.cpus), ("memory", self.memory or None), (GPU, self.gpus)):
            limited = name != "cpu" or name in map_at(container, "resources", "limits")
            for side in ("requests", "limits") if limited else ("requests",):
                if amount:
                    ensure_map(container, "resources", side)[name] = str(amount)
                elif amount is not None:
                    map_at(container, "resources", side).pop(name, None)


@dataclass(frozen=True, kw_only=True)
class PodEdits(Edits):
    """Adds the options that only a new AppWrapper can take."""

    grace: Annotated[str, Flag("DURATION", "The time from SIGTERM to SIGKILL.")] = ""
    env: Annotated[Mapping[str, object] | None, Flag("K=V", "A variable for each pod.")] = None
    volumes: Annotated[
        Sequence[str], Flag("CLAIM:/PATH", "Mount an existing claim.", "--volume")
    ] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_duration("grace", self.grace)
        for name in self.env or ():
            if not _VARIABLE.fullmatch(name):
                raise OptionError("env", f"{name!r} is not the name of a variable")
        if isinstance(self.volumes, str):
            raise OptionError("volumes", "expected a list, such as ['data:/data']")
        for volume in self.volumes:
            claim, _, path = volume.partition(":")
            if not (is_object_name(claim) and path.startswith("/")) or ":" in path:
                raise OptionError("volume", f"expected CLAIM:/path, but found {volume!r}")
        paths = [volume.partition(":")[2] for volume in self.volumes]
        if len(set(paths)) < len(paths):
            raise OptionError("volume", "each needs a path of its own")

    @property
    def changes_pods(self) -> bool:
        return super().changes_pods or bool(self.grace or self.env or self.volumes)

    def apply_to_pod(self, spec: Manifest) -> None:
        super().apply_to_pod(spec)
        container = spec["containers"][0]
        if self.grace:
            spec["terminationGracePeriodSeconds"] = ceil(parse_duration(without_days(self.grace)))
        if self.env:
            others = [e for e in maps_at(container, "env") if e.get("name") not in self.env]
            given = [{"name": k, "value": literal(str(v))} for k, v in self.env.items()]
            container["env"] = others + given
        claims = list(dict.fromkeys(volume.partition(":")[0] for volume in self.volumes))
        for number, claim in enumerate(claims):
            volume = {"name": f"claim-{number}", "persistentVolumeClaim": {"claimName": claim}}
            spec["volumes"] = [*maps_at(spec, "volumes"), volume]
        for claim, _, path in (volume.partition(":") for volume in self.volumes):
            mount = {"name": f"claim-{claims.index(claim)}", "mountPath": path}
            container["volumeMounts"] = [*maps_at(container, "volumeMounts"), mount]


def _check_quantity(option: str, given: object) -> None:
    if given is None:
        return
    try:
        amount = parse_quantity(given)
    except ValueError as problem:
        raise OptionError(option, str(problem)) from None
    if amount <= 0:
        raise OptionError(option, "expected an amount above 0")
    if option == "cpus" and amount >= _LEAST_MEMORY:
        raise OptionError(option, f"{given} is over a million cores: did you mean --memory?")
    if option == "memory" and amount < _LEAST_MEMORY:
        raise OptionError(option, f"{given} is under a mebibyte: give a unit, as in 512Mi or 16Gi")


def _check_duration(option: str, given: str) -> None:
    check_texts(**{option: given})
    try:
        seconds = parse_duration(without_days(given)) if given else 1
    except ValueError as problem:
        raise OptionError(option, str(problem)) from None
    if seconds < 0 or (seconds == 0 and option == "time"):
        raise OptionError(option, "expected a duration above 0")


def _pod_specs(wrapper: Manifest, plan: Plan) -> Iterator[Manifest]:
    for planned in (component for component in plan.components if not component.helper):
        component = wrapper["spec"]["components"][planned.index]
        declared = (each["path"] for each in maps_at(component, "podSets"))
        for path in dict.fromkeys((*declared, *(pod_set.path for pod_set in planned.pod_sets))):
            with suppress(PathError):
                yield pod_template_at(component["template"], path)["spec"]
