"""The SparkApplication. Spark makes its pods from settings, which we turn into pod templates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from kueue_appwrapper.api.status import Verdict
from kueue_appwrapper.k8s.manifest import Manifest, clone, dig, ensure_map, map_at, maps_at, text_at
from kueue_appwrapper.k8s.paths import format_path
from kueue_appwrapper.k8s.pods import Pod, count_active, count_running
from kueue_appwrapper.kinds.base import Kind, NameRule, PodSet, Stops, Traits, room_before
from kueue_appwrapper.kinds.fields import MalformedError, entries, verdict_of

_ROLES = ("driver", "executor")
# The operator's webhook writes these over a pod's template, and so over what we add to it.
_OVERRIDING = ("affinity", "priorityClassName", "schedulerName", "terminationGracePeriodSeconds")
_BETWEEN_RUNS = ("SUCCEEDING", "FAILING", "SUBMISSION_FAILED", "PENDING_RERUN", "INVALIDATING")
_NUMBER = r"[0-9]{1,18}"
_MIB = 2**20


@dataclass(frozen=True)
class _Setting:
    text: str
    path: str

    def checked(self, pattern: str, example: str) -> re.Match[str]:
        if not (match := re.fullmatch(pattern, self.text.strip().lower())):
            raise MalformedError(self.path, f"Spark expects {example}, but found {self.text!r}")
        return match

    def count(self) -> int:
        return int(self.checked(_NUMBER, "a count")[0])

    def mebibytes(self, unit: str = "m") -> int:
        number, given = self.checked(f"({_NUMBER})(b|[kmgtp]b?)?", "a size such as 512m").groups()
        return int(int(number) * 1024 ** "bkmgtp".index((given or unit)[0]) // _MIB)


def _setting(manifest: Manifest, key: str, *field: str, default: object = "") -> _Setting:
    """Return a field of the spec, or else the `sparkConf` entry that the field would replace."""
    for steps in (field, ("sparkConf", f"spark.{key}")):
        value = dig(manifest, "spec", *steps) if steps else None
        if value not in (None, "") and value is not False:
            return _Setting(str(value), format_path("spec", *steps))
    return _Setting(str(default), format_path("spec", "sparkConf"))


def _is_on(manifest: Manifest, key: str, *field: str) -> bool:
    return _setting(manifest, key, *field).text.strip().lower() == "true"


def _under(manifest: Manifest, prefix: str) -> Manifest:
    conf, start = map_at(manifest, "spec", "sparkConf"), f"spark.{prefix}."
    return {key.removeprefix(start): v for key, v in conf.items() if key.startswith(start)}


def _memory(manifest: Manifest, role: str) -> int:
    """Return a pod's mebibytes: the heap, Spark's overhead, and an executor's other memory."""
    program = text_at(manifest, "spec", "mainApplicationFile")
    usual = 0.4 if program.endswith((".py", ".R", ".r")) else 0.1
    shared = _setting(
        manifest, "kubernetes.memoryOverheadFactor", "memoryOverheadFactor", default=usual
    )
    own = _setting(manifest, f"{role}.memoryOverheadFactor")
    factor = (own if own.text else shared).checked(r"[0-9]{0,9}\.?[0-9]{1,18}", "a factor")[0]
    heap = _setting(manifest, f"{role}.memory", role, "memory", default="1g").mebibytes()
    least = _setting(manifest, f"{role}.minMemoryOverhead", default=384).mebibytes()
    overhead = max(int(float(factor) * heap), least)
    parts = [_setting(manifest, f"{role}.memoryOverhead", role, "memoryOverhead", default=overhead)]
    if role == "executor" and program.endswith(".py"):
        parts.append(_setting(manifest, "executor.pyspark.memory", default=0))
    if role == "executor" and _is_on(manifest, "memory.offHeap.enabled"):
        heap += _setting(manifest, "memory.offHeap.size", default=0).mebibytes(unit="b")
    return heap + sum(part.mebibytes() for part in parts)


def _resources(manifest: Manifest, role: str, given: Manifest) -> Manifest:
    """Return the resources of Spark's own container, which had those `given` in its template."""
    cores = _setting(manifest, f"{role}.cores", role, "cores", default=1).count()
    request, limit = (
        _setting(manifest, f"kubernetes.{role}.{side}.cores", role, f"core{side.title()}").text
        for side in ("request", "limit")
    )
    both: dict[str, Any] = {"memory": f"{_memory(manifest, role)}Mi"}
    devices = _under(manifest, f"{role}.resource")
    for name in (key.removesuffix(".amount") for key in devices if key.endswith(".amount")):
        amount = _setting(manifest, f"{role}.resource.{name}.amount").count()
        if vendor := devices.get(f"{name}.vendor"):
            both[f"{vendor}/{name}"] = amount
    if (gpu := map_at(manifest, "spec", role, "gpu")).get("quantity") and text_at(gpu, "name"):
        both[gpu["name"]] = gpu["quantity"]
    return given | {
        "requests": map_at(given, "requests") | both | {"cpu": request or str(cores)},
        "limits": map_at(given, "limits") | both | ({"cpu": limit} if limit else {}),
    }


def _write_template(manifest: Manifest, role: str) -> None:
    """Give the role a template that has its size and its placement."""
    own = ensure_map(manifest, "spec", role)
    spec, name = ensure_map(own, "template", "spec"), f"spark-kubernetes-{role}"
    containers = [
        each for _, each in entries(manifest, "spec", role, "template", "spec", "containers")
    ]
    # Spark takes the first container if none has this name.
    spec["containers"] = containers = containers or [{"name": name}]
    main = next((each for each in containers if each.get("name") == name), containers[0])
    main["resources"] = _resources(manifest, role, map_at(main, "resources"))
    spec |= {field: own.pop(field) for field in _OVERRIDING if own.get(field) is not None}
    if tolerations := entries(manifest, "spec", role, "tolerations"):
        spec["tolerations"] = [*maps_at(spec, "tolerations"), *(each for _, each in tolerations)]
        del own["tolerations"]
    selector = {
        **_under(manifest, "kubernetes.node.selector"),
        **map_at(manifest, "spec", "nodeSelector"),
        **_under(manifest, f"kubernetes.{role}.node.selector"),
        **map_at(own, "nodeSelector"),
    }
    if selector:
        ensure_map(spec, "nodeSelector").update(selector)
    for part in ("labels", "annotations"):
        if entries_given := map_at(own, part):
            ensure_map(own, "template", "metadata", part).update(entries_given)


def _most_executors(manifest: Manifest) -> int | None:
    """Return None if dynamic allocation has no bound."""
    field = "dynamicAllocation"
    if not _is_on(manifest, f"{field}.enabled", field, "enabled"):
        return _setting(manifest, "executor.instances", "executor", "instances", default=1).count()
    in_the_spec = (field, "maxExecutors") if dig(manifest, "spec", field, "enabled") else ()
    most = _setting(manifest, f"{field}.maxExecutors", *in_the_spec)
    return most.count() if most.text else None


def _state(live: Manifest) -> str:
    return text_at(live, "status", "applicationState", "state")


class SparkApplication(Kind):
    traits = Traits(derives_templates=True, passes_on_finalizers=True)

    def completed(self, manifest: Manifest) -> Manifest:
        manifest = clone(manifest)
        for role in _ROLES:
            _write_template(manifest, role)
        return manifest

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        self.completed(manifest)  # It raises for a size that Spark would refuse.
        driver, executors = (
            PodSet(
                format_path("spec", role, "template"),
                count=1,
                at_start=1,
                added_containers=tuple(maps_at(manifest, "spec", role, "sidecars")),
                added_init_containers=tuple(maps_at(manifest, "spec", role, "initContainers")),
            )
            for role in _ROLES
        )
        # The driver creates them, whenever the program first needs them.
        most = _most_executors(manifest)
        return [driver, replace(executors, count=most or 0, at_start=0, exact=most is not None)]

    def uncountable(self, manifest: Manifest) -> str | None:
        if dig(manifest, "spec", "mode") not in (None, "", "cluster"):
            raise MalformedError("template.spec.mode", "only in mode cluster is its driver a pod")
        if _most_executors(manifest) is None:
            return "its dynamic allocation has no bound: set maxExecutors"
        return None

    def name_rule(self, manifest: Manifest) -> NameRule:
        # The name is a label of each pod.
        return NameRule(room_before([]), names_a_service=False)

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        """Expect the driver, and one executor if it has asked for any. Spark needs no more."""
        if _state(live) in _BETWEEN_RUNS and self.can_finish(live):
            return count_running(pods)
        return max(count_running(pods), min(count_active(pods), 2), 1)

    def preparation(self, live: Manifest) -> str:
        # The operator says nothing until spark-submit has ended, and runs only a few at a time.
        submitting = _state(live) in ("", *_BETWEEN_RUNS)
        return "the Spark operator to run spark-submit" if submitting else ""

    def can_finish(self, manifest: Manifest) -> bool:
        return bool(dig(manifest, "spec", "restartPolicy", "type") != "Always")

    def deletes_itself(self, manifest: Manifest) -> bool:
        return dig(manifest, "spec", "timeToLiveSeconds") is not None

    def verdict(self, live: Manifest) -> Verdict | None:
        if (state := _state(live)) not in ("COMPLETED", "FAILED"):
            return None
        why = text_at(live, "status", "applicationState", "errorMessage")
        return verdict_of(state == "COMPLETED", why, time=dig(live, "status", "terminationTime"))

    def miscounted(self, live: Manifest, stops: Stops) -> list[Pod]:
        """Only the driver's end is the application's. Spark repeats a lost executor's work."""
        ended = stops.cut_short if stops.success_at is not None else ()
        return [pod for pod in ended if pod.labels.get("spark-role") == "driver"]
