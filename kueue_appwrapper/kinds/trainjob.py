"""Kubeflow's TrainJob. Its controller makes a JobSet from the training runtime that it names."""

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
from kueue_appwrapper.k8s.paths import ROOT
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.kinds.base import Finishes, NameRule, PodSet, Stops, Traits, UsesRuntime
from kueue_appwrapper.kinds.fields import count, entries, optional_count
from kueue_appwrapper.kinds.jobset import JobSet

_API_VERSION = "trainer.kubeflow.org/v1alpha1"
_STEP_LABEL = "trainer.kubeflow.org/trainjob-ancestor-step"
_PODS = ("template", "spec", "template")
# All that a runtime patch can change of a pod's placement.
_PLACEMENT = ("nodeSelector", "affinity", "tolerations", "schedulingGates")
# The key under which an expanded TrainJob holds its JobSet.
_RUNTIME = "runtime"
_JOB_SET = JobSet()


class TrainJob(Finishes, UsesRuntime):
    traits = Traits(makes_own_gang=True)

    def reference(self, manifest: Manifest) -> Ref | None:
        given = map_at(manifest, "spec", "runtimeRef")
        kind = text_at(given, "kind") or "ClusterTrainingRuntime"
        known = kind in ("ClusterTrainingRuntime", "TrainingRuntime") and text_at(given, "name")
        return Ref(_API_VERSION, kind, given["name"]) if known else None

    def expanded(self, manifest: Manifest, spec: Manifest) -> Manifest:
        job_set = clone(map_at(spec, "template")) | {"mlPolicy": map_at(spec, "mlPolicy")}
        for _, job in entries(job_set, "spec", "replicatedJobs"):
            for patch in _patches_of(manifest, text_at(job, "name")):
                _merge(ensure_map(job, *_PODS), patch)
            _size(job, manifest, job_set["mlPolicy"])
        return manifest | {_RUNTIME: job_set}

    def collapsed(self, rendered: Manifest) -> Manifest:
        job_set, spec = rendered.pop(_RUNTIME, {}), ensure_map(rendered, "spec")
        patches = []
        for job in maps_at(job_set, "spec", "replicatedJobs"):
            pods = _placement(map_at(job, *_PODS))
            patches.append({"name": job.get("name"), "template": {"spec": {"template": pods}}})
            if _step(job) == "trainer":
                _pin(ensure_map(spec, "trainer"), job, job_set["mlPolicy"])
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
    metadata = {
        part: v for part in ("labels", "annotations") if (v := dig(template, "metadata", part))
    }
    spec = {field: v for field in _PLACEMENT if (v := dig(template, "spec", field))}
    return {"metadata": metadata, "spec": spec}


def _patches_of(manifest: Manifest, name: str) -> Iterator[Manifest]:
    for _, patch in entries(manifest, "spec", "runtimePatches"):
        jobs = maps_at(patch, "trainingRuntimeSpec", "template", "spec", "replicatedJobs")
        yield from (clone(_placement(map_at(j, *_PODS))) for j in jobs if j.get("name") == name)


def _merge(into: Manifest, patch: Manifest) -> None:
    for key, value in patch.items():
        if isinstance(value, dict):
            _merge(ensure_map(into, key), value)
        else:
            into[key] = value


def _size(job: Manifest, manifest: Manifest, policy: Manifest) -> None:
    """Give the replicated Job the count and the resources that the TrainJob asks for."""
    step, spec = _step(job), ensure_map(job, "template", "spec")
    nodes = optional_count(manifest, "spec", "trainer", "numNodes")
    pods = count(spec, "parallelism", default=1)
    if step == "trainer" and policy:
        pods = count(policy, "numNodes", default=1)
    is_mpi_node = "mpi" in policy and job.get("name") == "node"
    launcher_is_node = dig(policy, "mpi", "runLauncherAsNode") is True
    if nodes is not None and (is_mpi_node or (step == "trainer" and "mpi" not in policy)):
        pods = max(nodes - 1, 1) if launcher_is_node else nodes
    spec["parallelism"] = spec["completions"] = pods
    if step in ("trainer", "dataset-initializer", "model-initializer"):
        job["replicas"] = 1
    resources = map_at(manifest, "spec", "trainer", "resourcesPerNode")
    if resources and (step == "trainer" or (is_mpi_node and launcher_is_node)):
        _node_container(job)["resources"] = resources


def _pin(trainer: Manifest, job: Manifest, policy: Manifest) -> None:
    """State what was charged, so that no later edit of the runtime can enlarge the nodes."""
    container = _node_container(job)
    if "mpi" not in policy:
        trainer["numNodes"] = job["template"]["spec"]["parallelism"]
        if resources := container.get("resources"):
            trainer["resourcesPerNode"] = resources
    # A runtime patch may not set this container's variables.
    own: list[Any] = maps_at(trainer, "env")
    taken = [variable.get("name") for variable in own]
    added = (v for v in maps_at(container, "env") if text_at(v, "name").startswith("APPWRAPPER_"))
    trainer["env"] = [*(variable for variable in added if variable["name"] not in taken), *own]
