"""Snapshots for the pure decisions, with defaults that describe a healthy wrapper."""

from dataclasses import replace

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import parse_config
from kueue_appwrapper.api.policy import policy_of
from kueue_appwrapper.api.status import Phase
from kueue_appwrapper.k8s.containers import PodFailure
from kueue_appwrapper.k8s.manifest import Live
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.model import Deployed, Observed
from kueue_appwrapper.lifecycle.transitions import start_attempt
from kueue_appwrapper.plan.render import Additions, render_component
from kueue_appwrapper.validation.review import review
from kueue_appwrapper.workload.compose import compose_workload
from kueue_appwrapper.workload.kueue import KueueSettings
from kueue_appwrapper.workload.view import workload_of
from tests.builders import job, resource, template, wrapper

NOW = 1_800_000_000.0
LONG_AGO = NOW - 86_400


def parsed(manifest):
    identity = {"namespace": "team", "uid": "wrapper-uid", "resourceVersion": "1"}
    return AppWrapper.model_validate(manifest | {"metadata": manifest["metadata"] | identity})


def settings(**values):
    config, unknown_keys = parse_config({"appwrapper": values})
    assert unknown_keys == []
    return config.appwrapper


def reviewed(manifest, kueue=None, **values):
    return review(parsed(manifest), settings(**values), kueue or KueueSettings())


def conditions(at=LONG_AGO, **reasons):
    """True conditions, as `Type="Reason"`."""
    stamp = {"status": "True", "message": "", "lastTransitionTime": format_time(at)}
    return [{"type": type_, "reason": reason, **stamp} for type_, reason in reasons.items()]


def running(name="pod", **fields):
    return Pod(
        name, f"{name}-uid", **{"phase": "Running", "node": "node", "created_at": LONG_AGO} | fields
    )


def pending(name="pod", age=0, **fields):
    return running(name, **{"phase": "Pending", "node": "", "created_at": NOW - age} | fields)


def succeeded(name="pod", ago=3600, **fields):
    return running(name, phase="Succeeded", ended_at=NOW - ago, **fields)


def failed(name="pod", code=1, ago=0, **fields):
    failure = PodFailure(name=name, exit_code=code, reason="Error")
    return running(
        name, phase="Failed", exit_codes=(code,), ended_at=NOW - ago, failure=failure, **fields
    )


def terminating(name="pod", **fields):
    return running(name, delete_at=NOW + 30, delete_grace=30, **fields)


def waiting(manifest, kueue=None, **values):
    """A wrapper that has just been submitted."""
    own, config, kueue = parsed(manifest), settings(**values), kueue or KueueSettings()
    policy = policy_of(own.metadata.annotations, config)
    return Observed(own, review(own, config, kueue), policy, config, kueue, NOW)


def with_workload(observed, *, admitted=True, spec=None, metadata=None, status=None, **reasons):
    manifest = compose_workload(observed.wrapper, observed.plan, None)
    manifest["metadata"] |= {"uid": "workload-uid", "resourceVersion": "1"} | (metadata or {})
    manifest["spec"] |= spec or {}
    granted = {"QuotaReserved": "QuotaReserved", "Admitted": "Admitted"} if admitted else {}
    manifest["status"] = {"conditions": conditions(**granted | reasons)}
    if admitted:
        assignments = [
            {"name": p["name"], "count": p["count"]} for p in manifest["spec"]["podSets"]
        ]
        manifest["status"]["admission"] = {
            "clusterQueue": "cluster",
            "podSetAssignments": assignments,
        }
    manifest["status"] |= status or {}
    return replace(observed, workloads=[workload_of(manifest)])


def with_status(observed, status):
    return replace(observed, wrapper=observed.wrapper.but(status=status))


def resuming(manifest, kueue=None, **values):
    """Admitted long ago, with no component yet."""
    observed = with_workload(waiting(manifest, kueue, **values))
    metadata = observed.wrapper.metadata.but(finalizers=[keys.WRAPPER_FINALIZER])
    observed = replace(observed, wrapper=observed.wrapper.but(metadata=metadata))
    observed = with_status(
        observed, start_attempt(replace(observed, now=LONG_AGO), observed.status)
    )
    return replace(observed, deployed=[Deployed() for _ in observed.plan.components])


def started(manifest, *pods, status=None, kueue=None, **values):
    """Running, and ready since long ago. The pods and `status` are the first component's."""
    observed = resuming(manifest, kueue, **values)
    for component in observed.plan.components:
        observed = with_component(observed, component.index)
    observed = with_component(observed, 0, *pods, status=status)
    ready = observed.status.set("PodsReady", True, "SufficientPodsReady", "", LONG_AGO)
    return with_status(observed, ready.but(phase=Phase.RUNNING))


def with_component(observed, index, *pods, status=None, deleting=False, absent=False):
    manifest = render_component(
        observed.wrapper, observed.plan.components[index], observed.config, Additions()
    )
    manifest["metadata"]["uid"] = f"component-{index}-uid"
    if not observed.plan.components[index].kind.deletes_itself(manifest):
        # Otherwise each table of writes would have to list the release of our finalizer.
        manifest["metadata"].pop("finalizers", None)
    if deleting:
        manifest["metadata"]["deletionTimestamp"] = format_time(NOW)
    deployed = list(observed.deployed)
    labelled = [
        replace(p, labels={keys.WRAPPER_LABEL: observed.wrapper.label, **p.labels}) for p in pods
    ]
    deployed[index] = Deployed(
        None if absent else Live.of(manifest | {"status": status or {}}), labelled
    )
    return replace(observed, deployed=deployed)


def emptied(observed):
    return replace(observed, deployed=[Deployed() for _ in observed.deployed])


def later(observed, seconds):
    return replace(observed, now=observed.now + seconds)


def settled(observed):
    """The decision once the status that it asks for has been stored."""
    while (decision := decide(observed)).status != observed.status:
        observed = with_status(observed, decision.status)
    return decision


COMPLETE = {"conditions": conditions(Complete="CompletionsReached")}
FAILED = {"conditions": conditions(NOW, Failed="BackoffLimitExceeded")}
DRAINED = {"disruption": "EvictionByEvictionAPI", "disrupted_at": NOW - 1}
WIDGET = resource("example.com/v1", "Widget", "x", spec={"template": template()})


def one_job(*pods, status=None, spec=None, **annotations):
    return started(wrapper("w", job(**spec or {}), **annotations), *pods, status=status)


def after(observed, seconds):
    """The same situation, once it has been noted and has lasted this long."""
    return later(with_status(observed, decide(observed).status), seconds)


def outcome(observed):
    status = decide(observed).status
    return status.phase, status.attempts[-1].reason, status.resetting_count


HEALTHY = ("Running", None, 0)
