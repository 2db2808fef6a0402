"""Kubeflow's TrainJob. Its controller makes a JobSet from the training runtime that it names.

Trainer's releases differ in how they size the pods. Each is known here by its minor number.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import (
    Manifest,
    Ref,
    clone,
    dig,
    ensure_map,
    map_at,
    maps_at,
    text_at,
)
from kueue_appwrapper.k8s.paths import ROOT, format_path
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.resizes import CONTAINER_LISTS
from kueue_appwrapper.kinds.base import Finishes, NameRule, PodSet, Stops, Traits, UsesRuntime
from kueue_appwrapper.kinds.fields import MalformedError, count, entries, optional_count
from kueue_appwrapper.kinds.jobset import JobSet

_API_VERSION = "trainer.kubeflow.org/v1alpha1"
_STEP_LABEL = "trainer.kubeflow.org/trainjob-ancestor-step"
_PODS = ("template", "spec", "template")
# All that a runtime patch can change of a pod's placement.
_PLACEMENT = ("nodeSelector", "affinity", "tolerations", "schedulingGates")
# The key under which an expanded TrainJob holds its JobSet.
_RUNTIME = "runtime"
_JOB_SET = JobSet()
_RELEASE, _NEWEST = "trainerRelease", 4
_PATCHED_JOBS = ("trainingRuntimeSpec", "template", "spec", "replicatedJobs")
_SIDES = ("requests", "limits")
# Any other field is of a later release, and may change what the pods request.
_KNOWN = {
    "trainer": "image command args env numNodes numProcPerNode resourcesPerNode"
    " resourceClaimsPerNode",
    "JobSet": "replicatedJobs",
    "replicated Job": "name template",
    "Job": "template",
    "pod": f"{' '.join(_PLACEMENT)} containers initContainers resourceClaims schedulerName volumes"
    " serviceAccountName imagePullSecrets securityContext terminationGracePeriodSeconds",
    "container": "name env volumeMounts securityContext resources",
}


class TrainJob(Finishes, UsesRuntime):
    traits = Traits(makes_own_gang=True, passes_on_finalizers=True)
    crd = "trainjobs.trainer.kubeflow.org"

    def release_in(self, crd: Manifest) -> Manifest:
        def fields(schema: object, *names: str) -> Manifest:
            for name in names:
                schema = dig(schema, "properties", name)
                schema = dig(schema, "items") or schema
            return map_at(schema, "properties")

        versions = (v for v in maps_at(crd, "spec", "versions") if v.get("name") == "v1alpha1")
        schema = dig(next(versions, None), "schema", "openAPIV3Schema")
        pod = ("spec", "runtimePatches", *_PATCHED_JOBS, *_PODS, "spec")
        signs = {
            1: True,
            2: "runtimePatches" in fields(schema, "spec"),
            3: "terminationGracePeriodSeconds" in fields(schema, *pod),
            4: "resources" in fields(schema, *pod, "containers"),
        }
        return {_RELEASE: max(minor for minor, seen in signs.items() if seen)}

    def reference(self, manifest: Manifest) -> Ref | None:
        given = map_at(manifest, "spec", "runtimeRef")
        kind = text_at(given, "kind") or "ClusterTrainingRuntime"
        known = kind in ("ClusterTrainingRuntime", "TrainingRuntime") and text_at(given, "name")
        return Ref(_API_VERSION, kind, given["name"]) if known else None

    def expanded(self, manifest: Manifest, spec: Manifest) -> Manifest:
        release = count(spec, _RELEASE, default=_NEWEST)
        if release < 2:
            problem = "a wrapped TrainJob needs Trainer 2.2 or later, whose runtimePatches place it"
            raise MalformedError(ROOT, f"{problem}: ask your admin to upgrade Trainer")
        _check_known(map_at(manifest, "spec", "trainer"), "trainer", "trainer")
        job_set = clone(map_at(spec, "template")) | {
            "mlPolicy": spec.get("mlPolicy"),
            _RELEASE: release,
        }
        for _, job in entries(job_set, "spec", "replicatedJobs"):
            for patch in _patches_of(manifest, text_at(job, "name")):
                _patch(ensure_map(job, *_PODS), patch)
            _size(job, manifest, job_set)
            if _takes_resources(job, job_set):
                _give_resources(job, map_at(manifest, "spec", "trainer"), release)
        return manifest | {_RUNTIME: job_set}

    def collapsed(self, rendered: Manifest) -> Manifest:
        job_set, spec = rendered.pop(_RUNTIME, {}), ensure_map(rendered, "spec")
        patches = []
        for job in maps_at(job_set, "spec", "replicatedJobs"):
            pods = _placement(map_at(job, *_PODS))
            patches.append({"name": job.get("name"), "template": {"spec": {"template": pods}}})
            if _step(job) == "trainer":
                _pin(ensure_map(spec, "trainer"), job, job_set)
        template = {"spec": {"replicatedJobs": patches}}
        own = {"manager": keys.WRAPPER_LABEL, "trainingRuntimeSpec": {"template": template}}
        others = [p for p in maps_at(spec, "runtimePatches") if p.get("manager") != own["manager"]]
        spec["runtimePatches"] = [*others, own]
        return rendered

    def name_rule(self, manifest: Manifest) -> NameRule:
        return _JOB_SET.name_rule(_job_set(manifest))

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        return [replace(p, path=_within(p.path)) for p in _JOB_SET.pod_sets(_job_set(manifest))]

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        return _JOB_SET.expected(_job_set(live), pods)

    def miscounted(self, live: Manifest, stops: Stops) -> list[Pod]:
        return _JOB_SET.miscounted(_job_set(live), stops)

    def reclaimable(self, manifest: Manifest, live: Manifest) -> dict[str, int]:
        reclaimable = _JOB_SET.reclaimable(_job_set(manifest), _job_set(live))
        return {_within(path): pods for path, pods in reclaimable.items()}


def _job_set(train_job: Manifest) -> Manifest:
    status = {"replicatedJobsStatus": maps_at(train_job, "status", "jobsStatus")}
    return map_at(train_job, _RUNTIME) | {"status": status}


def _within(path: str) -> str:
    return f"{ROOT}.{_RUNTIME}{path.removeprefix(ROOT)}"


def _step(job: Manifest) -> str:
    return text_at(job, "template", "metadata", "labels", _STEP_LABEL)


def _node_container(job: Manifest) -> Manifest:
    containers = maps_at(job, *_PODS, "spec", "containers")
    return next((container for container in containers if container.get("name") == "node"), {})


def _placement(template: Manifest) -> Manifest:
    parts = ("labels", "annotations", "finalizers")
    metadata = {part: v for part in parts if (v := dig(template, "metadata", part))}
    spec = {field: v for field in _PLACEMENT if (v := dig(template, "spec", field))}
    return {"metadata": metadata, "spec": spec}


def _check_known(given: Manifest, what: str, field: str) -> None:
    if unknown := sorted(given.keys() - _KNOWN[what].split()):
        problem = f"the operator cannot tell what the {what}'s field {unknown[0]} does to the pods"
        raise MalformedError(
            format_path("spec", field), f"{problem}: check its spelling, or remove it"
        )


def _patches_of(manifest: Manifest, name: str) -> Iterator[Manifest]:
    """Yield the patches of one replicated Job's pod template."""
    for _, patch in entries(manifest, "spec", "runtimePatches"):
        _check_known(map_at(patch, *_PATCHED_JOBS[:-1]), "JobSet", "runtimePatches")
        for job in (each for each in maps_at(patch, *_PATCHED_JOBS) if each.get("name") == name):
            pod = map_at(job, *_PODS, "spec")
            parts = [
                ("replicated Job", job),
                ("Job", map_at(job, "template", "spec")),
                ("pod", pod),
            ]
            parts += [("container", c) for part in CONTAINER_LISTS for c in maps_at(pod, part)]
            for what, given in parts:
                _check_known(given, what, "runtimePatches")
            yield clone(map_at(job, *_PODS))


def _patch(template: Manifest, patch: Manifest) -> None:
    """Apply what a runtime patch changes of the pods' placement and requests."""
    _merge(template, _placement(patch))
    _add_claims(spec := map_at(template, "spec"), maps_at(patch, "spec", "resourceClaims"))
    for part in CONTAINER_LISTS:
        patched = {text_at(each, "name"): each for each in maps_at(patch, "spec", part)}
        for container in maps_at(spec, part):
            if resources := map_at(patched.get(text_at(container, "name")), "resources"):
                _merge(ensure_map(container, "resources"), resources)


def _add_claims(holder: Manifest, added: list[Manifest], field: str = "resourceClaims") -> None:
    if added:
        claims = {text_at(claim, "name"): claim for claim in (*maps_at(holder, field), *added)}
        holder[field] = list(claims.values())


def _merge(into: Manifest, patch: Manifest) -> None:
    for key, value in patch.items():
        if isinstance(value, dict):
            _merge(ensure_map(into, key), value)
        else:
            into[key] = value


def _is_mpi_node(job: Manifest, job_set: Manifest) -> bool:
    return "mpi" in map_at(job_set, "mlPolicy") and job.get("name") == "node"


def _launcher_is_node(job_set: Manifest) -> bool:
    return dig(job_set, "mlPolicy", "mpi", "runLauncherAsNode") is True


def _size(job: Manifest, manifest: Manifest, job_set: Manifest) -> None:
    """Give the replicated Job the count that the TrainJob asks for."""
    step, spec, policy = _step(job), ensure_map(job, "template", "spec"), job_set["mlPolicy"]
    # From 2.4 the nodes are divided among the replicas. Before, each replica had them all.
    if job_set[_RELEASE] < 4 and step in ("trainer", "dataset-initializer", "model-initializer"):
        job["replicas"] = 1
    shares = (count(job, "replicas", default=1) or 1) if job_set[_RELEASE] >= 4 else 1
    pods = count(spec, "parallelism", default=1) * shares
    if step == "trainer" and policy is not None:
        pods = count(policy, "numNodes", default=1)
    nodes = optional_count(manifest, "spec", "trainer", "numNodes")
    is_mpi = "mpi" in map_at(policy)
    if nodes is not None and (_is_mpi_node(job, job_set) or (step == "trainer" and not is_mpi)):
        pods = max(nodes - 1, 1) if _launcher_is_node(job_set) else nodes
    if pods % shares:
        problem = f"{pods} nodes cannot be divided among the runtime's {shares} replicas"
        raise MalformedError(format_path("spec", "trainer", "numNodes"), problem)
    spec["parallelism"] = spec["completions"] = pods // shares


def _takes_resources(job: Manifest, job_set: Manifest) -> bool:
    """Whether `resourcesPerNode` is for this replicated Job."""
    release, policy, both = job_set[_RELEASE], job_set["mlPolicy"], _launcher_is_node(job_set)
    if _is_mpi_node(job, job_set) and (both or release >= 4):
        return True
    only_launches = release >= 4 and "mpi" in map_at(policy) and not both
    return _step(job) == "trainer" and (policy is not None or release < 3) and not only_launches


def _give_resources(job: Manifest, trainer: Manifest, release: int) -> None:
    container = _node_container(job)
    given = {side: v for side in _SIDES if (v := map_at(trainer, "resourcesPerNode", side))}
    if given and release < 3:
        container["resources"] = {}
    if given:
        _merge(ensure_map(container, "resources"), clone(given))
    if claims := maps_at(trainer, "resourceClaimsPerNode"):
        _add_claims(map_at(job, *_PODS, "spec"), clone(claims))
        uses = [{"name": claim.get("name")} for claim in claims]
        _add_claims(ensure_map(container, "resources"), uses, "claims")


def _pin(trainer: Manifest, job: Manifest, job_set: Manifest) -> None:
    """State what was charged, so that no later edit of the runtime can enlarge the nodes."""
    container = _node_container(job)
    if "mpi" not in map_at(job_set, "mlPolicy"):
        replicas = count(job, "replicas", default=1)
        trainer["numNodes"] = job["template"]["spec"]["parallelism"] * replicas
        amounts = {side: v for side in _SIDES if (v := map_at(container, "resources", side))}
        # Before 2.4, this field costs the container its claims.
        keeps_claims = job_set[_RELEASE] >= 4 or not dig(container, "resources", "claims")
        if amounts and keeps_claims:
            trainer["resourcesPerNode"] = amounts
    # A runtime patch may not set this container's variables.
    own: list[Any] = maps_at(trainer, "env")
    taken = [variable.get("name") for variable in own]
    added = (v for v in maps_at(container, "env") if text_at(v, "name").startswith("APPWRAPPER_"))
    trainer["env"] = [*(variable for variable in added if variable["name"] not in taken), *own]
