"""Applies a user's options, such as an image or a number of GPUs, to an AppWrapper's pods."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import ceil

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.k8s.manifest import Manifest, ensure_map, map_at, maps_at
from kueue_appwrapper.k8s.names import is_object_name
from kueue_appwrapper.k8s.paths import PathError, pod_template_at
from kueue_appwrapper.k8s.quantities import parse_quantity
from kueue_appwrapper.k8s.times import parse_duration, without_days
from kueue_appwrapper.plan.build import plan_wrapper

GPU = "nvidia.com/gpu"
PROCESSES_PER_NODE = "PET_NPROC_PER_NODE"
_VARIABLE = re.compile(r"[-._a-zA-Z][-._a-zA-Z0-9]*")
_LEAST_MEMORY = 2**20


class OptionError(ValueError):
    """An option has a value that cannot work."""

    def __init__(self, option: str, problem: str) -> None:
        super().__init__(f"{option}: {problem}")
        self.option, self.problem = option, problem


def check_texts(**options: object) -> None:
    for option, given in options.items():
        if not isinstance(given, str):
            raise OptionError(option, f"expected the text of its flag, but found {given!r}")


def literal(text: str) -> str:
    """Kubernetes expands `$(NAME)` in commands and variables, and turns `$$` into `$`."""
    return re.sub(r"\$(?=[$(])", "$$", text)


@dataclass(frozen=True)
class Edits:
    """What is left empty stays as it is. Creating this raises OptionError for a bad value."""

    image: str = ""
    gpus: int | None = None
    cpus: float | str | None = None
    memory: str = ""
    time: str = ""
    grace: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    volumes: Sequence[str] = ()
    """Each is CLAIM:/path."""

    def __post_init__(self) -> None:
        check_texts(image=self.image, time=self.time, grace=self.grace)
        if self.gpus is not None and not (isinstance(self.gpus, int) and self.gpus >= 0):
            raise OptionError("gpus", "expected a whole number that is not negative")
        for option, given in (("cpus", self.cpus), ("memory", self.memory or None)):
            _check_quantity(option, given)
        for option, given in (("time", self.time), ("grace", self.grace)):
            _check_duration(option, given)
        for name in self.env:
            if not _VARIABLE.fullmatch(name):
                raise OptionError("env", f"{name!r} is not the name of a variable")
        for volume in self.volumes:
            claim, _, path = volume.partition(":")
            if not (is_object_name(claim) and path.startswith("/")) or ":" in path:
                raise OptionError("volume", f"expected CLAIM:/path, but found {volume!r}")
        paths = [volume.partition(":")[2] for volume in self.volumes]
        if len(set(paths)) < len(paths):
            raise OptionError("volume", "each needs a path of its own")

    def apply(self, wrapper: Manifest) -> None:
        """Change `wrapper` in place: the first container of each pod set that is not a helper's."""
        if self.time:
            limit = without_days(self.time)
            ensure_map(wrapper, "metadata", "annotations")[known.TIME_LIMIT.key] = limit
        if self == Edits(time=self.time):
            return
        if not (specs := list(_pod_specs(wrapper))):
            raise OptionError("image and resources", "it has no pod template of its own to change")
        for spec in specs:
            self.apply_to_pod(spec)

    def apply_to_pod(self, spec: Manifest) -> None:
        container = spec["containers"][0]
        if self.image:
            container["image"] = self.image
        if self.grace:
            spec["terminationGracePeriodSeconds"] = ceil(parse_duration(without_days(self.grace)))
        self._follow_gpus(container)
        self._set_resources(container)
        if self.env:
            others = [
                each for each in maps_at(container, "env") if each.get("name") not in self.env
            ]
            container["env"] = others + [
                {"name": k, "value": literal(v)} for k, v in self.env.items()
            ]
        claims = list(dict.fromkeys(volume.partition(":")[0] for volume in self.volumes))
        for number, claim in enumerate(claims):
            volume = {"name": f"claim-{number}", "persistentVolumeClaim": {"claimName": claim}}
            spec["volumes"] = [*maps_at(spec, "volumes"), volume]
        for claim, _, path in (volume.partition(":") for volume in self.volumes):
            mount = {"name": f"claim-{claims.index(claim)}", "mountPath": path}
            container["volumeMounts"] = [*maps_at(container, "volumeMounts"), mount]

    def _follow_gpus(self, container: Manifest) -> None:
        """Where torchrun starts a process for each GPU, it goes on doing so."""
        before = str(map_at(container, "resources", "limits").get(GPU))
        for variable in maps_at(container, "env") if self.gpus is not None else ():
            if variable == {"name": PROCESSES_PER_NODE, "value": before}:
                variable["value"] = str(self.gpus or 1)

    def _set_resources(self, container: Manifest) -> None:
        """Memory and GPUs are also limits. CPU is one only where it already was."""
        for name, amount in (("cpu", self.cpus), ("memory", self.memory or None), (GPU, self.gpus)):
            limited = name != "cpu" or name in map_at(container, "resources", "limits")
            for side in ("requests", "limits") if limited else ("requests",):
                if amount:
                    ensure_map(container, "resources", side)[name] = str(amount)
                elif amount is not None:
                    map_at(container, "resources", side).pop(name, None)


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
    try:
        seconds = parse_duration(without_days(given)) if given else 1
    except ValueError as problem:
        raise OptionError(option, str(problem)) from None
    if seconds < 0 or (seconds == 0 and option == "time"):
        raise OptionError(option, "expected a duration above 0")


def _pod_specs(wrapper: Manifest) -> Iterator[Manifest]:
    plan = plan_wrapper(AppWrapper.model_validate(wrapper), AppWrapperConfig())
    for component in (component for component in plan.components if not component.helper):
        template = wrapper["spec"]["components"][component.index]["template"]
        declared = (
            each["path"]
            for each in maps_at(wrapper["spec"]["components"][component.index], "podSets")
        )
        for path in dict.fromkeys((*declared, *(pod_set.path for pod_set in component.pod_sets))):
            with suppress(PathError):
                yield pod_template_at(template, path)["spec"]
