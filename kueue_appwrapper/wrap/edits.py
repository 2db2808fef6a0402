"""Applies a user's options, such as an image or a number of GPUs, to an AppWrapper's pods."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from math import ceil
from numbers import Number
from pathlib import PurePath
from typing import Annotated, Any

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.k8s.manifest import Manifest, ensure_map, map_at, maps_at
from kueue_appwrapper.k8s.names import is_object_name
from kueue_appwrapper.k8s.paths import PathError, pod_template_at
from kueue_appwrapper.k8s.times import parse_duration
from kueue_appwrapper.plan.model import Plan
from kueue_appwrapper.wrap import amounts
from kueue_appwrapper.wrap.flags import FILLED_IN, Flag, OptionError
from kueue_appwrapper.wrap.gpus import set_gpus

_VARIABLE = re.compile(r"[-._a-zA-Z][-._a-zA-Z0-9]*")
_VOLUME = re.compile(r"([^:]*):(/[^:]*)(?::(ro|rw))?")
# torchrun otherwise kills its workers 30 s after SIGTERM.
_TORCHRUN_GRACE = "TORCH_ELASTIC_SHUTDOWN_TIMEOUT"


def literal(text: str) -> str:
    """Escape a command's word or a variable, in which Kubernetes expands `$(NAME)` and `$$`."""
    return re.sub(r"\$(?=[$(])", "$$", text)


@dataclass(frozen=True, kw_only=True)
class Edits:
    """The options of both `submit` and `rerun`. What is left empty stays as it is.

    Creating this raises OptionError for a bad value.
    """

    image: Annotated[str, Flag("IMAGE", "The container image.")] = ""
    gpus: Annotated[
        int | str | None, Flag("[FLAVOR:]N", "GPUs for each node, such as 2 or a100:2.")
    ] = None
    cpus: Annotated[float | str | None, Flag("N", "CPUs for each node, such as 4 or 500m.")] = None
    memory: Annotated[
        str | int, Flag("SIZE", "Memory for each node, such as 16Gi.", "--memory --mem")
    ] = ""
    time: Annotated[str | timedelta, Flag("DURATION", "The time limit, such as 4h or 4:00:00.")] = (
        ""
    )
    env: Annotated[
        Mapping[str, object] | None,
        Flag("K[=V]", "A variable for each pod. With no value, it has yours.", inherits=True),
    ] = None
    offered_gpus: Sequence[str] = field(default=(), metadata=FILLED_IN)
    """The resources and DeviceClasses of its queue's GPUs. The Client reads them."""

    def __post_init__(self) -> None:
        if self.gpus is not None:
            amounts.gpus(self.gpus)
        self._normalize("cpus", amounts.cpus)
        self._normalize("memory", amounts.memory)
        self._normalize("time", partial(amounts.duration, "time"))
        for name, value in (self.env or {}).items():
            if not _VARIABLE.fullmatch(name):
                raise OptionError("env", f"{name!r} is not the name of a variable")
            if not isinstance(value, str | Number | PurePath) or "\0" in str(value):
                raise OptionError("env", f"{name} needs a text with no NUL, a number or a path")

    def _normalize(self, name: str, read: Callable[[Any], object]) -> None:
        if (given := getattr(self, name)) not in (None, ""):
            object.__setattr__(self, name, read(given))

    @property
    def gpu_count(self) -> int | None:
        return None if self.gpus is None else amounts.gpus(self.gpus)[1]

    @property
    def flavor(self) -> str:
        return "" if self.gpus is None else amounts.gpus(self.gpus)[0]

    @property
    def changes_pods(self) -> bool:
        return bool(self.image or self.cpus or self.memory or self.env) or self.gpus is not None

    def set_time_limit(self, wrapper: Manifest) -> None:
        if self.time:
            ensure_map(wrapper, "metadata", "annotations")[known.TIME_LIMIT.key] = self.time

    def apply(self, wrapper: Manifest, plan: Plan) -> None:
        """Change `wrapper` in place: the first container of each pod set that is not a helper's."""
        self.set_time_limit(wrapper)
        if not self.changes_pods:
            return
        if not (specs := list(_pod_specs(wrapper, plan))):
            raise OptionError("image and resources", "it has no pod template of its own to change")
        for spec in specs:
            self.apply_to_pod(spec)
        self.apply_gpus(wrapper, plan)

    def apply_gpus(self, wrapper: Manifest, plan: Plan) -> None:
        if self.gpu_count is not None:
            specs = list(_pod_specs(wrapper, plan))
            set_gpus(wrapper, plan, specs, self.gpu_count, self.offered_gpus)

    def apply_to_pod(self, spec: Manifest) -> None:
        container = spec["containers"][0]
        if self.image:
            container["image"] = self.image
        self._set_resources(container)
        _set_variables(container, self.env or {})

    def _set_resources(self, container: Manifest) -> None:
        """Set the requests. Memory is also a limit, and CPU only where it had one."""
        asked = {"cpu": self.cpus, "memory": self.memory or None}
        for name, amount in asked.items():
            limited = name != "cpu" or name in map_at(container, "resources", "limits")
            for side in ("requests", "limits") if limited else ("requests",):
                if amount:
                    ensure_map(container, "resources", side)[name] = str(amount)
                elif amount is not None:
                    map_at(container, "resources", side).pop(name, None)


@dataclass(frozen=True, kw_only=True)
class PodEdits(Edits):
    """Adds the options that only a new AppWrapper can take."""

    grace: Annotated[str | timedelta, Flag("DURATION", "The time from SIGTERM to SIGKILL.")] = ""
    volumes: Annotated[
        Sequence[str], Flag("CLAIM:/PATH[:ro]", "Mount an existing claim.", "--volume")
    ] = ()
    pull_secrets: Annotated[
        Sequence[str], Flag("NAME", "An existing Secret to pull the image with.", "--pull-secret")
    ] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self._normalize("grace", partial(amounts.duration, "grace"))
        paths = [_mount(volume)[1]["mountPath"] for volume in self.volumes]
        if len(set(paths)) < len(paths):
            raise OptionError("volume", "each needs a path of its own")
        if not all(map(is_object_name, self.pull_secrets)):
            raise OptionError("pull-secret", "expected the name of a Secret")

    @property
    def changes_pods(self) -> bool:
        return super().changes_pods or bool(self.grace or self.volumes or self.pull_secrets)

    def apply_to_pod(self, spec: Manifest) -> None:
        container = spec["containers"][0]
        if self.grace:
            seconds = spec["terminationGracePeriodSeconds"] = ceil(parse_duration(str(self.grace)))
            _set_variables(container, {_TORCHRUN_GRACE: seconds})
        super().apply_to_pod(spec)
        mounts = [*map(_mount, self.volumes)]
        claims = list(dict.fromkeys(claim for claim, _ in mounts))
        for number, claim in enumerate(claims):
            volume = {"name": f"claim-{number}", "persistentVolumeClaim": {"claimName": claim}}
            spec["volumes"] = [*maps_at(spec, "volumes"), volume]
        for claim, mount in mounts:
            named = {"name": f"claim-{claims.index(claim)}"} | mount
            container["volumeMounts"] = [*maps_at(container, "volumeMounts"), named]
        for secret in ({"name": name} for name in self.pull_secrets):
            if secret not in maps_at(spec, "imagePullSecrets"):
                spec["imagePullSecrets"] = [*maps_at(spec, "imagePullSecrets"), secret]


def _set_variables(container: Manifest, values: Mapping[str, object]) -> None:
    if values:
        others = [each for each in maps_at(container, "env") if each.get("name") not in values]
        given = [{"name": name, "value": literal(str(value))} for name, value in values.items()]
        container["env"] = others + given


def _mount(volume: str) -> tuple[str, Manifest]:
    """Return the claim, and its mount without a name."""
    match = _VOLUME.fullmatch(volume)
    if not (match and is_object_name(match[1])):
        raise OptionError("volume", f"expected CLAIM:/path or CLAIM:/path:ro, but found {volume!r}")
    return match[1], {"mountPath": match[2]} | ({"readOnly": True} if match[3] == "ro" else {})


def _pod_specs(wrapper: Manifest, plan: Plan) -> Iterator[Manifest]:
    for planned in (component for component in plan.components if not component.helper):
        if planned.kind.traits.derives_templates:
            continue  # Its other fields would undo the edit.
        component = wrapper["spec"]["components"][planned.index]
        declared = (each["path"] for each in maps_at(component, "podSets"))
        for path in dict.fromkeys((*declared, *(pod_set.path for pod_set in planned.pod_sets))):
            with suppress(PathError):
                yield pod_template_at(component["template"], path)["spec"]
