"""A seeded random mix of AppWrappers, each with its expected outcome."""

from itertools import cycle
from typing import NamedTuple

from kueue_appwrapper.sandbox.devices import RESOURCE
from kueue_appwrapper.sandbox.kubelet.pods import TERMINATION_EXIT_CODE
from tests import builders as build
from tests.builders import K
from tests.e2e.harness import TERMINATION_SECONDS, condition
from tests.e2e.wrappers import devices, steps
from tests.faults.checker import ARRAY, PREBUILT, name_of
from tests.faults.checker.objects import ELASTIC

# A healthy job must outlast any outage, however slow the machine.
_PATIENT = {
    "admissionGracePeriodDuration": "30m",
    "warmupGracePeriodDuration": "30m",
    "failureGracePeriodDuration": "1s",
    "retryPausePeriodDuration": "1s",
}
_TERMINAL_CODE = 42
_TIME_LIMIT, _SHORT_QUEUE = "3s", "short"
TIME_LIMITS = {_SHORT_QUEUE: _TIME_LIMIT}


class Entry(NamedTuple):
    manifest: dict
    verdict: tuple[str, int] = ("Succeeded", 0)
    """The final phase, and the retries used."""
    reason: str = ""
    """Why it fails, if no pod of its own does."""
    meddling: str | None = None
    """What a user does to the AppWrapper while it runs: one of MEDDLINGS."""
    sizes: tuple[int, ...] = ()
    """The sizes that a user then gives its elastic Job."""
    again: str | None = None
    """How it runs a second time: as a rerun, or as a namesake."""
    workload: dict | None = None
    """Its prebuilt Workload."""
    array: tuple["Entry", ...] = ()
    """The elements of an array that it runs after."""

    @property
    def runs(self):
        return 1 + bool(self.again) + len(self.array)

    def has_ended_rightly(self, wrapper, refused_patches):
        """A resize costs a retry if the patch that would have undone it was refused."""
        status = wrapper["status"]
        ended, used = status["phase"], status.get("resettingCount", 0)
        reasons = [attempt.get("reason") for attempt in status.get("attempts", ())]
        refused = f"{name_of(self.manifest)}-0" in refused_patches
        excused = self.meddling == "resize" and refused and reasons.count("ExceedsCharge") == 1
        expected = self.verdict in ((ended, used), (ended, used - excused))
        explained = self.reason in ("", condition(wrapper, "Unhealthy").get("reason"))
        return (expected and explained) or self.meddling == "orphan pods"


DELETIONS = ("Background", "Foreground", "Orphan")
MEDDLINGS = (
    *("drain", *DELETIONS, "delete Workload", "deactivate"),
    *("drain", "hold", "unlabel", "resize", "orphan pods"),
)


def prepare(tenant, quota):
    """Give the tenant quota for so many pods, and the queues and limits that the mix needs."""
    tenant.set_quota(cpu=quota, **{RESOURCE: 8})
    steps.annotate(tenant, "clusterqueues", tenant.name, build.ours(maxTimeLimit="12h"))
    short = steps.kueue("LocalQueue", _SHORT_QUEUE, spec={"clusterQueue": tenant.name})
    short["metadata"]["annotations"] = build.ours(maxTimeLimit=_TIME_LIMIT)
    tenant.create(short)


class Mix:
    def __init__(self, rng, priorities, own_workloads, make_claim=build.claim):
        """With `own_workloads`, some have a prebuilt Workload or an elastic Job."""
        self._rng, self._priorities, self._own_workloads = rng, priorities, own_workloads
        self._make_claim = make_claim
        # These choices go round, so that even a short run makes each of them.
        self._meddlings, self._again = cycle(MEDDLINGS), cycle(("rerun", "namesake"))
        self._limits = cycle(("its own", "its queue's"))
        self._relations = cycle(
            (("after", False), ("afterAny", True), ("after", True), ("afterAny", False))
        )
        features = ["array", "devices", "time limit", "partial admission"]
        self._features = cycle(features + ["elastic"] * own_workloads)

    def entry(self, name):
        rng = self._rng
        feature = next(self._features) if rng.random() < 0.6 else None
        meddling = next(self._meddlings) if rng.random() < 0.4 else None
        entry = self._job_of(name, feature, meddling)
        if rng.random() < 0.4:
            entry.manifest["metadata"]["labels"][K + "priority-class"] = rng.choice(
                self._priorities
            )
        if feature == "array":
            entry = self._after_an_array(entry)
        if rng.random() < 0.2:
            again = next(self._again)
            return entry._replace(again="namesake" if entry.meddling in DELETIONS else again)
        kinds = {each["template"]["kind"] for each in entry.manifest["spec"]["components"]}
        simple = kinds.isdisjoint(("JobSet", "Deployment", "StatefulSet")) and not feature
        if rng.random() < 0.5 and self._own_workloads and simple and meddling != "delete Workload":
            entry.manifest["metadata"]["labels"][K + "prebuilt-workload-name"] = PREBUILT + name
            return entry._replace(workload=build.prebuilt_workload(PREBUILT + name, entry.manifest))
        return entry

    def _job_of(self, name, feature, meddling):
        rng, settings, outcome = self._rng, dict(_PATIENT), {}
        choices = (_job, _waves, _pod, _group, _job_set, _stages)
        makers = rng.choices(choices, k=rng.choice((1, 1, 2)) - (feature in _COMPONENTS))
        parts = [make(f"{name}-{index}", rng) for index, make in enumerate(makers)]
        if meddling == "resize":
            parts = [
                build.job(f"{name}-0", build.template("sleep 4"), completions=3, parallelism=1)
            ]
        if feature in _COMPONENTS:
            parts += _COMPONENTS[feature](name, rng)
        if rng.random() < 0.35:
            settings["keepProgress"] = "true"
        if rng.random() < 0.3 and {_job_set, _stages}.isdisjoint(makers):
            settings["podGroup"] = rng.choice(("coscheduling", "volcano"))
        if feature == "time limit":
            is_its_own = next(self._limits) == "its own"
            settings |= {"timeLimit": _TIME_LIMIT} if is_its_own else {"queue": _SHORT_QUEUE}
            outcome = {"verdict": ("Failed", 0), "reason": "TimeLimit"}
        elif rng.random() < 0.25:
            code, limit = rng.choice((1, 1, _TERMINAL_CODE)), rng.randint(0, 2)
            pods = build.template(f"sleep {rng.uniform(0, 2):.1f}; exit {code}")
            failing = build.job(f"{name}-fails", pods, backoffLimit=0)
            parts.append(rng.choice((failing, build.pod(f"{name}-fails", pods))))
            settings |= {"retryLimit": limit, "terminalExitCodes": _TERMINAL_CODE}
            outcome = {"verdict": ("Failed", 0 if code == _TERMINAL_CODE else limit)}
        if rng.random() < 0.25:
            server = rng.choice((build.deployment, build.stateful_set))(f"{name}-helper")
            helper = build.component(server, completion="ignore")
            parts.append(rng.choice((helper, build.service(name), self._make_claim(name))))
        sizes = rng.choice(((3,), (3, 1), (4, 2), (2, 4))) if feature == "elastic" else ()
        manifest = build.wrapper(name, *parts, **settings)
        return Entry(manifest, meddling=meddling, sizes=sizes, **outcome)

    def _after_an_array(self, entry):
        relation, one_fails = next(self._relations)
        name = f"{name_of(entry.manifest)}-array"
        entry.manifest["metadata"]["annotations"] |= build.ours(**{relation: name})
        if one_fails and relation == "after":
            entry = Entry(entry.manifest, ("Failed", 0), "DependencyFailed")
        return entry._replace(array=tuple(_array(name, self._rng, one_fails)))


def _pods(rng, shortest=0.2):
    """Pods that are slow to stop or then exit with 0, so that a hasty operator is noticed."""
    seconds, code = rng.choice((("0", "0"), ("0.5", "143"), ("1", "0")))
    lingering = {TERMINATION_SECONDS: seconds, TERMINATION_EXIT_CODE: code}
    return build.template(f"sleep {rng.uniform(shortest, 2.5):.1f}", annotations=lingering)


def _job(name, rng):
    ttl = {"ttlSecondsAfterFinished": 0} if rng.random() < 0.5 else {}
    return build.job(name, _pods(rng), backoffLimit=0, **ttl)


def _waves(name, rng):
    mode = rng.choice(("Indexed", "NonIndexed"))
    return build.job(name, _pods(rng), parallelism=2, completions=3, completionMode=mode)


def _array(name, rng, one_fails):
    settings = _PATIENT | {"arraySize": 3, "arrayLimit": rng.randint(1, 2), "retryLimit": 0}
    failing = rng.randrange(3) if one_fails else None
    for index in range(3):
        element, fails = f"{name}-{index}", index == failing
        made = build.pod(element, build.template("exit 1")) if fails else _job(element, rng)
        manifest = build.wrapper(element, made, labels={ARRAY: name}, arrayIndex=index, **settings)
        yield Entry(manifest, ("Failed" if fails else "Succeeded", 0))


def _pod(name, rng):
    return build.pod(name, _pods(rng))


def _group(name, rng):
    return build.indexed_pods(name, rng.randint(2, 3), _pods(rng))


def _job_set(name, rng):
    return build.job_set(name, build.stage("a", _pods(rng)), build.stage("b", _pods(rng)))


def _stages(name, rng):
    return build.stager(name, rng.randint(1, 2), 2, _pods(rng))


def _shrinking(name, rng):
    made = build.job(f"{name}-shrinks", _pods(rng), parallelism=6, completions=6)
    made["metadata"]["annotations"] = {K + "job-min-parallelism": "1"}
    return [made]


def _elastic(name, rng):
    mode = rng.choice(("Indexed", "NonIndexed"))
    made = build.job(f"{name}-elastic", _pods(rng, 2), parallelism=1, completions=7)
    made["spec"]["completionMode"] = mode
    made["metadata"]["annotations"] = {ELASTIC: "true"}
    return [made]


def _claiming(name, rng):
    pods = devices.claiming(_pods(rng), [f"{name}-gpus"])
    made = build.job(f"{name}-claims", pods, parallelism=2, completions=rng.randint(2, 3))
    return [made, devices.gpus(rng.randint(1, 2), f"{name}-gpus")]


def _endless(name, rng):
    pods = _pods(rng)
    pods["spec"]["containers"] = [build.container()]
    return [rng.choice((build.job, build.pod))(f"{name}-endless", pods)]


_COMPONENTS = {
    "partial admission": _shrinking,
    "elastic": _elastic,
    "devices": _claiming,
    "time limit": _endless,
}
