"""Random AppWrappers."""

from tests import builders as build
from tests.faults.checker import ARRAY, PREBUILT
from tests.faults.checker.objects import ELASTIC
from tests.unit.simulation.integration import PREBUILT_LABEL

TERMINAL_CODE = 42
KINDS = ("job", "job", "indexed job", "work queue", "indexed pods", "pod", "staged")
NAMES, SWEEP = ("a", "b", "c"), "sweep"
RELATIONS = ("after", "afterAny")
# The grace period ends before the cluster counts as settled.
_COMMON = {"terminalExitCodes": TERMINAL_CODE, "failureGracePeriodDuration": "10s"}
_OPTIONAL = {
    "podGroup": ("coscheduling",),
    "reclaim": ("true", "false"),
    "keepProgress": ("true", "true", "false"),
    "podFailurePolicy": ("reset",),
    "retryPausePeriodDuration": ("0",),
    "deletionOnFailureGracePeriodDuration": ("2m",),
    "successTTLDuration": ("1m",),
    "deleteAfterSuccessDuration": ("1s",),
    "timeLimit": ("60s", "150s"),
}


def component(rng, name, kinds):
    # Two shapes only, so that components often share a PodSet.
    pods, size = build.template(cpu=rng.choice("112")), rng.randint(1, 3)
    spec = {"parallelism": size, "backoffLimit": rng.randint(0, 1)}
    spec |= rng.choice(({}, {"ttlSecondsAfterFinished": 0}))
    match rng.choice(kinds):
        case "staged":
            made = build.stager(name, size, rng.randint(1, 2), pods)
            made["template"]["spec"]["hasStatus"] = rng.random() < 0.5
            return made
        case "pod":
            return build.component(build.pod(name, pods))
        case "indexed pods":
            return build.indexed_pods(name, size, pods)
        case "indexed job":
            spec |= {"completions": rng.randint(1, 4), "completionMode": "Indexed"}
        case "elastic job":
            spec |= {"completions": rng.choice((4, 12))}
            spec |= rng.choice(({}, {"completionMode": "Indexed"}))
            made = build.job(name, pods, **spec)
            made["metadata"]["annotations"] = {ELASTIC: "true"}
            return build.component(made)
        case "job":
            spec |= {"completions": rng.randint(1, 4)}
    return build.component(build.job(name, pods, **spec))


def wrapper(rng, name, recipe):
    count = rng.choice((1, 1, 2, 3))
    parts = [component(rng, f"{name}{index}", recipe.kinds) for index in range(count)]
    if rng.random() < 0.2:
        helper = component(rng, f"{name}-helper", recipe.kinds)
        parts[1:2] = [helper | {"annotations": build.ours(completion="ignore")}]
    parts += [build.service(name)] * (rng.random() < 0.3)
    settings = {key: rng.choice(values) for key, values in _OPTIONAL.items() if rng.random() < 0.3}
    settings |= _COMMON | {"retryLimit": rng.randint(0, 2)}
    # Each waits only for earlier names, so that there is no cycle.
    earlier, labels = NAMES[: NAMES.index(name)], {}
    if earlier and rng.random() < 0.7:
        relations = rng.sample(RELATIONS, rng.choice((1, 1, 2)))
        settings |= zip(relations, rng.sample((*earlier, SWEEP), len(relations)), strict=True)
    elif rng.random() < 0.15:
        labels = {PREBUILT_LABEL: PREBUILT + name}
    return build.wrapper(name, *parts, labels=labels, **settings | recipe.settings)


def follower(rng, name, dependency):
    return build.wrapper(name, build.pod(name), **_COMMON, **{rng.choice(RELATIONS): dependency})


def array(rng):
    """The elements are small, and there are more of them than the limit allows."""
    size = rng.choice((2, 3, 3, 4))
    settings = _COMMON | {"arraySize": size, "arrayLimit": rng.randint(1, size - 1)}
    settings |= {"retryLimit": rng.randint(0, 1)}
    settings |= {rng.choice(RELATIONS): "a"} if rng.random() < 0.3 else {}
    return [
        build.wrapper(name, build.pod(name), labels={ARRAY: SWEEP}, arrayIndex=index, **settings)
        for index, name in enumerate(f"{SWEEP}-{index}" for index in range(size))
    ]
