"""A seeded random mix of AppWrappers, each with its expected outcome."""

from itertools import cycle
from typing import NamedTuple

from kueue_appwrapper.sandbox.kubelet.pods import TERMINATION_EXIT_CODE
from tests import builders as build
from tests.builders import K
from tests.e2e.harness import TERMINATION_SECONDS
from tests.faults.checker import ARRAY, PREBUILT, name_of

# A healthy job must outlast any outage, however slow the machine.
_PATIENT = {
    "admissionGracePeriodDuration": "30m",
    "warmupGracePeriodDuration": "30m",
    "failureGracePeriodDuration": "1s",
    "retryPausePeriodDuration": "1s",
}
_TERMINAL_CODE = 42


class Entry(NamedTuple):
    manifest: dict
    verdict: tuple[str, int]
    """The final phase, and the retries used."""
    meddling: str | None
    """What a user does to the AppWrapper while it runs: one of MEDDLINGS."""
    workload: dict | None = None
    """Its prebuilt Workload."""
    array: tuple[dict, ...] = ()
    """The elements of an array that it runs after."""

    def has_ended_rightly(self, status, refused_patches):
        """A resize costs a retry if the patch that would have undone it was refused."""
        ended, used = status["phase"], status.get("resettingCount", 0)
        reasons = [attempt.get("reason") for attempt in status.get("attempts", ())]
        refused = f"{name_of(self.manifest)}-0" in refused_patches
        excused = self.meddling == "resize" and refused and reasons.count("ExceedsCharge") == 1
        expected = self.verdict in ((ended, used), (ended, used - excused))
        return expected or self.meddling == "orphan pods"


DELETIONS = ("Background", "Foreground", "Orphan")
MEDDLINGS = (
    *DELETIONS,
    "delete Workload",
    "deactivate",
    "hold",
    "unlabel",
    "resize",
    "orphan pods",
)


class Turns:
    """These choices go round, so that even a short run makes each of them."""

    def __init__(self):
        self.meddlings, self.relations = cycle(MEDDLINGS), cycle(("after", "afterAny"))


def entry(name, rng, turns, priorities, prebuilt):
    settings, verdict = dict(_PATIENT), ("Succeeded", 0)
    makers = rng.choices((_job, _waves, _pod, _group, _job_set, _stages), k=rng.choice((1, 1, 2)))
    parts = [make(f"{name}-{index}", rng) for index, make in enumerate(makers)]
    meddling = next(turns.meddlings) if rng.random() < 0.35 else None
    if meddling == "resize":
        parts = [build.job(f"{name}-0", build.template("sleep 4"), parallelism=1, completions=3)]
    elif rng.random() < 0.15:
        parts.append(_shrinking(f"{name}-shrinks", rng))
    if rng.random() < 0.35:
        settings["keepProgress"] = "true"
    if rng.random() < 0.3 and {_job_set, _stages}.isdisjoint(makers):
        settings["podGroup"] = rng.choice(("coscheduling", "volcano"))
    if rng.random() < 0.2:
        code, limit = rng.choice((1, 1, _TERMINAL_CODE)), rng.randint(0, 2)
        pods = build.template(f"sleep {rng.uniform(0, 2):.1f}; exit {code}")
        failing = build.job(f"{name}-fails", pods, backoffLimit=0)
        parts.append(rng.choice((failing, build.pod(f"{name}-fails", pods))))
        settings |= {"retryLimit": limit, "terminalExitCodes": _TERMINAL_CODE}
        verdict = ("Failed", 0 if code == _TERMINAL_CODE else limit)
    if rng.random() < 0.25:
        server = rng.choice((build.deployment, build.stateful_set))(f"{name}-helper")
        helper = build.component(server, completion="ignore")
        parts.append(rng.choice((helper, build.service(name), build.claim(name))))
    labels = {K + "priority-class": rng.choice(priorities)} if rng.random() < 0.4 else {}
    manifest = build.wrapper(name, *parts, labels=labels, **settings)
    kinds = {component["template"]["kind"] for component in manifest["spec"]["components"]}
    shrinks = any(
        name_of(c["template"]).endswith("shrinks") for c in manifest["spec"]["components"]
    )
    simple = kinds.isdisjoint(("JobSet", "Deployment", "StatefulSet")) and not shrinks
    if rng.random() < 0.15:
        relation = next(turns.relations)
        manifest["metadata"]["annotations"] |= build.ours(**{relation: f"{name}-array"})
        return Entry(manifest, verdict, meddling, array=_array(f"{name}-array", rng))
    if not (rng.random() < 0.2 and prebuilt and simple and meddling != "delete Workload"):
        return Entry(manifest, verdict, meddling)
    manifest["metadata"]["labels"][K + "prebuilt-workload-name"] = PREBUILT + name
    return Entry(manifest, verdict, meddling, build.prebuilt_workload(PREBUILT + name, manifest))


def _pods(rng):
    """Pods that are slow to stop or then exit with 0, so that a hasty operator is noticed."""
    seconds, code = rng.choice((("0", "0"), ("0.5", "143"), ("1", "0")))
    lingering = {TERMINATION_SECONDS: seconds, TERMINATION_EXIT_CODE: code}
    return build.template(f"sleep {rng.uniform(0.2, 2.5):.1f}", annotations=lingering)


def _job(name, rng):
    ttl = {"ttlSecondsAfterFinished": 0} if rng.random() < 0.5 else {}
    return build.job(name, _pods(rng), backoffLimit=0, **ttl)


def _waves(name, rng):
    mode = rng.choice(("Indexed", "NonIndexed"))
    return build.job(name, _pods(rng), parallelism=2, completions=3, completionMode=mode)


def _shrinking(name, rng):
    made = build.job(name, _pods(rng), parallelism=6, completions=6)
    made["metadata"]["annotations"] = {K + "job-min-parallelism": "1"}
    return made


def _array(name, rng):
    settings = _PATIENT | {"arraySize": 3, "arrayLimit": rng.randint(1, 2)}
    return tuple(
        build.wrapper(
            f"{name}-{index}",
            _job(f"{name}-{index}", rng),
            labels={ARRAY: name},
            arrayIndex=index,
            **settings,
        )
        for index in range(settings["arraySize"])
    )


def _pod(name, rng):
    return build.pod(name, _pods(rng))


def _group(name, rng):
    return build.indexed_pods(name, rng.randint(2, 3), _pods(rng))


def _job_set(name, rng):
    return build.job_set(name, build.stage("a", _pods(rng)), build.stage("b", _pods(rng)))


def _stages(name, rng):
    return build.stager(name, rng.randint(1, 2), 2, _pods(rng))
