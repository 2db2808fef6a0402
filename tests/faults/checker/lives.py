"""What the history has shown of each AppWrapper: of its life, its run and its attempt."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.builders import A
from tests.faults.checker.objects import (
    ARRAY,
    ENDED,
    JOB_INDEX,
    ORIGIN,
    controller,
    deleting,
    holds,
    is_queued,
    labels_of,
    name_of,
    phase,
    reserved,
    seconds,
    setting,
    status_of,
    terminations,
    uid_of,
)


@dataclass
class Attempt:
    number: int = 0
    created: set = field(default_factory=set)
    finished_pods: set = field(default_factory=set)
    kept: set = field(default_factory=set)
    """The work that an earlier attempt has finished and left to this one."""
    finished_work: set = field(default_factory=set)
    may_retry: bool = False
    """Something happened that may cost a retry."""
    may_fail: bool = False
    """Something happened that may fail the AppWrapper even though it has retries left."""
    retried: bool = False
    asked_to_stop: bool = False
    """It was evicted or held, so what happens from now on may be too late to count."""
    disrupted: bool = False
    cut_short: bool = False
    """Someone deleted a silent Stager. Nothing shows if the stage that ended was its last."""
    resized: set = field(default_factory=set)
    """The names of the components that someone has made larger than their charge."""
    verdicts: dict = field(default_factory=dict)
    """The verdict that each component has certainly reached."""


@dataclass
class Run:
    attempts: int = 0
    done: dict = field(default_factory=lambda: defaultdict(set))
    """By component, the work that pods have finished by themselves."""
    unreplaced: Counter = field(default_factory=Counter)
    """By component, the pods that were told to stop, less those that were created since."""
    seconds_run: float = 0
    """For how long a pod was running that is not a helper's."""
    seconds_seen: float = 0
    """The part of that time that the operator could not have missed."""
    began_at: float = 0
    """When its first pod or Job was created."""
    awaited: dict = field(default_factory=dict)
    """By dependency, each Life that has had its name, with the outcomes that it has shown."""
    met: set = field(default_factory=set)
    """The dependencies that the operator must have seen met."""


@dataclass(frozen=True)
class Part:
    """The work that a pod does."""

    component: str
    work: str
    """Pods that replace each other have the same work."""


@dataclass(eq=False)
class Life:
    """One AppWrapper, and what exists on its behalf, by UID."""

    wrapper: dict
    gone: bool = False
    outcome: str = ""
    """Succeeded or Failed, which outlasts the phase Terminating."""
    attempt: Attempt = field(default_factory=Attempt)
    run: Run = field(default_factory=Run)
    next_run: Run | None = None
    """A rerun that has been asked for, and has yet to begin."""
    workloads: dict = field(default_factory=dict)
    objects: dict = field(default_factory=dict)
    parts: dict = field(default_factory=dict)
    """By pod, and read at its creation, because its labels and its owner can be removed."""
    stop_times: dict = field(default_factory=dict)
    """When each pod that had not ended was told to stop."""

    @property
    def name(self):
        return name_of(self.wrapper)

    @property
    def array(self):
        return labels_of(self.wrapper).get(ARRAY)

    @property
    def is_copy(self):
        """On a MultiKueue worker, whose history lacks what has happened on other clusters."""
        return ORIGIN in labels_of(self.wrapper)

    @property
    def retries(self):
        return status_of(self.wrapper, "resettingCount")

    def setting(self, name, default=""):
        return setting(self.wrapper, name, default)

    def live_pods(self):
        return [o for o in self.objects.values() if o["kind"] == "Pod" and phase(o) not in ENDED]

    def deciding(self):
        """By name, the components that must succeed."""
        components = self.wrapper["spec"]["components"]
        return {name_of(c["template"]): c for c in components if completions(c)}

    def part_of(self, pod):
        owner = controller(pod)
        is_ours = owner.get("kind", "AppWrapper") == "AppWrapper"
        maker = name_of(pod) if is_ours else owner["name"]
        names = (name_of(component["template"]) for component in self.wrapper["spec"]["components"])
        fitting = (name for name in names if f"{maker}-".startswith(f"{name}-"))
        index = labels_of(pod).get(JOB_INDEX)
        work = f"index {index} of {maker}" if index else name_of(pod)
        return Part(max(fitting, key=len, default=""), work)

    def ended_by_itself(self, pod):
        """A kubelet can report an end after the pod was told to stop, although it came first."""
        told = self.stop_times.get(uid_of(pod))
        ends = [seconds(end["finishedAt"]) for end in terminations(pod)]
        generation = pod["metadata"].get("generation", 0)
        unaware = deleting(pod) and status_of(pod, "observedGeneration", generation) < generation
        return told is None or unaware or max(ends, default=told) < told

    def is_wanted(self):
        """Whether nothing asks it to stop."""
        admitted = [w for w in self.workloads.values() if reserved(w) and not deleting(w)]
        wanted = admitted and is_queued(admitted[0]) and not holds(admitted[0], "Evicted")
        return bool(wanted) and self.setting("hold") != "true" and not deleting(self.wrapper)

    def is_undisturbed(self):
        """Whether what its pods do now is sure to count."""
        disturbed = self.attempt.asked_to_stop or self.attempt.disrupted
        return phase(self.wrapper) == "Running" and not disturbed


def completions(component):
    """How many of the component's pods must succeed."""
    manifest = component["template"]
    if component.get("annotations", {}).get(A + "completion") == "ignore":
        return 0
    match manifest["kind"]:
        case "Pod":
            return 1
        case "PodTemplate":
            return component["podSets"][0]["replicas"]
        case "Job":
            return manifest["spec"].get("completions", 1)
        case "Stager":
            return manifest["spec"]["size"] * manifest["spec"]["stages"]
        case "JobSet":
            stages = manifest["spec"]["replicatedJobs"]
            return sum(s["replicas"] * s["template"]["spec"]["completions"] for s in stages)
    return 0
