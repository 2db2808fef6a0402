"""The admin's limits, and each way round them that a user might try."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.policy import policy_of
from kueue_appwrapper.api.queue_limits import limits_of
from kueue_appwrapper.api.status import Attempt, Usage, UsagePeriod
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Create, Delete, Patch, Refusal
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.plan.render import Additions, render_component
from tests.builders import A, K, job, ours, service, template, wrapper
from tests.unit.situations import (
    FAILED,
    HEALTHY,
    LONG_AGO,
    NOW,
    emptied,
    later,
    one_job,
    outcome,
    pending,
    resuming,
    reviewed,
    running,
    settings,
    settled,
    started,
    waiting,
    with_component,
    with_status,
    with_workload,
)

HOUR = 3600


def queue(kind="ClusterQueue", **annotations):
    return {"kind": kind, "metadata": {"name": "q", "annotations": ours(**annotations)}}


def under(observed, others_wait=False, **annotations):
    limits = limits_of(None, queue(**annotations))
    lookups = replace(observed.lookups, time_limits=limits, others_wait=others_wait)
    return replace(observed, lookups=lookups)


def storing(observed, **fields):
    return with_status(observed, observed.status.but(**fields))


def limits_in(observed):
    status = decide(observed).status
    return status.time_limit_seconds, status.max_time_limit_seconds


BOTH_QUEUES = {
    "the LocalQueue's lower maximum wins": (
        {"maxTimeLimit": "1h"},
        {"maxTimeLimit": "2h"},
        (HOUR, HOUR, "LocalQueue q"),
    ),
    "the ClusterQueue's lower maximum wins": (
        {"maxTimeLimit": "3h", "defaultTimeLimit": "3h"},
        {"maxTimeLimit": "2h"},
        (2 * HOUR, 2 * HOUR, "ClusterQueue q"),
    ),
    "the LocalQueue's default wins": (
        {"defaultTimeLimit": "2h"},
        {"defaultTimeLimit": "1h"},
        (2 * HOUR, None, ""),
    ),
    "a malformed maximum leaves the other": (
        {"maxTimeLimit": "2 days"},
        {"maxTimeLimit": "2h"},
        (2 * HOUR, 2 * HOUR, "ClusterQueue q"),
    ),
}


@pytest.mark.parametrize(("local", "cluster", "want"), BOTH_QUEUES.values(), ids=BOTH_QUEUES)
def test_both_queues_count(local, cluster, want):
    assert limits_of(queue("LocalQueue", **local), queue(**cluster))[:3] == want


@pytest.mark.parametrize("text", ["", "0", "-1h", "2d", "4:00:00", "9" * 400 + "h", "1h\n"])
def test_a_malformed_limit_is_reported_and_limits_nothing(text):
    default, maximum, _, (problem,) = limits_of(None, queue(maxTimeLimit=text))

    assert (default, maximum) == (None, None)
    assert problem.startswith(f"ClusterQueue q has {A}maxTimeLimit: ")
    assert problem.isprintable()


def test_a_misspelt_limit_is_reported():
    (problem,) = limits_of(None, queue(maxTimelimit="1h")).problems

    assert problem.endswith("did you mean maxTimeLimit?")


NEW = {
    "no limit anywhere is none": ({}, {}, (None, None)),
    "a request stands alone": ({"timeLimit": "1h"}, {}, (HOUR, None)),
    "the default applies": ({}, {"defaultTimeLimit": "1h"}, (HOUR, None)),
    "a request replaces the default": (
        {"timeLimit": "2h"},
        {"defaultTimeLimit": "1h"},
        (7200, None),
    ),
    "the maximum is the default": ({}, {"maxTimeLimit": "1h"}, (HOUR, HOUR)),
    "one that stops itself gets no default": (
        {"stopsItselfAfter": "2h"},
        {"defaultTimeLimit": "1h"},
        (None, None),
    ),
    "but the maximum": (
        {"stopsItselfAfter": "2h"},
        {"defaultTimeLimit": "1h", "maxTimeLimit": "3h"},
        (3 * HOUR, 3 * HOUR),
    ),
    "a malformed request gets the maximum": (
        {"timeLimit": "x"},
        {"maxTimeLimit": "1h"},
        (HOUR, HOUR),
    ),
}


@pytest.mark.parametrize(("asked", "limits", "want"), NEW.values(), ids=NEW)
def test_the_limit_is_in_the_status_of_one_that_waits(asked, limits, want):
    assert limits_in(under(waiting(wrapper("w", **asked)), **limits)) == want


@pytest.mark.parametrize("key", ["timeLimit", "stopsItselfAfter"])
def test_a_request_above_the_maximum_gets_no_workload_and_names_the_limit(key):
    decision = settled(under(waiting(wrapper("w", **{key: "2h"})), maxTimeLimit="1h"))

    reason, message, _ = decision.status.cause("QuotaReserved")
    assert reason == "AboveTimeLimit"
    assert "maxTimeLimit of ClusterQueue q, which is 1h" in message
    assert not [write for write in decision.writes if write.ref.kind == "Workload"]


DAY = 24 * HOUR
RUNNING = {
    "an edit above the maximum is capped": (
        "9999h",
        2 * DAY,
        {"maxTimeLimit": "48h"},
        (2 * DAY,) * 2,
    ),
    "removing the request gives no more": (None, 2 * DAY, {"maxTimeLimit": "48h"}, (2 * DAY,) * 2),
    "a lower request applies": ("36h", 2 * DAY, {"maxTimeLimit": "48h"}, (36 * HOUR, 2 * DAY)),
    "a raised maximum applies": (None, 2 * DAY, {"maxTimeLimit": "72h"}, (3 * DAY,) * 2),
    "a lowered maximum waits": (None, 2 * DAY, {"maxTimeLimit": "1h"}, (2 * DAY,) * 2),
    "and no edit goes beyond the old one": ("99h", 2 * DAY, {"maxTimeLimit": "1h"}, (2 * DAY,) * 2),
    "a new maximum waits": (None, None, {"maxTimeLimit": "1h"}, (None, None)),
    "a removed maximum is gone": (None, 2 * DAY, {}, (None, None)),
    "a mistyped one stays": (None, 2 * DAY, {"maxTimeLimit": "3d"}, (2 * DAY,) * 2),
}


@pytest.mark.parametrize(("asked", "stored", "limits", "want"), RUNNING.values(), ids=RUNNING)
def test_the_limits_of_one_that_has_run_for_a_day(asked, stored, limits, want):
    observed = under(one_job(running(), **{"timeLimit": asked} if asked else {}), **limits)
    observed = storing(observed, time_limit_seconds=stored, max_time_limit_seconds=stored)

    assert (limits_in(observed), outcome(observed)) == (want, HEALTHY)


def test_one_that_runs_is_told_of_a_new_limit():
    (notice,) = decide(under(one_job(running()), maxTimeLimit="1h")).status.warnings

    assert "now gives it a time limit of 1h" in notice


def test_it_is_not_told_of_a_shorter_grace_period_that_it_does_not_have_yet():
    slow = job("slow", template(terminationGracePeriodSeconds=300))
    observed = under(started(wrapper("w", slow), running()), maxTimeLimit="1m")
    observed = storing(observed, time_limit_seconds=2 * DAY, max_time_limit_seconds=2 * DAY)

    assert "to stop" not in str(decide(observed).status.warnings)


def test_a_lower_limit_counts_from_the_next_admission_and_no_hold_renews_it():
    ended = Attempt(number=1, started_at=format_time(LONG_AGO), ended_at=format_time(NOW))
    observed = under(waiting(wrapper("w", timeLimit="10h")), maxTimeLimit="1h")
    observed = storing(observed, attempts=[ended], time_limit_seconds=10 * HOUR)

    first = decide(storing(observed, seconds_run=5 * HOUR)).status
    second = decide(with_status(observed, first.but(seconds_run=5 * HOUR + 600))).status

    assert first.time_limit_seconds == second.time_limit_seconds == 6 * HOUR
    assert first.reason("QuotaReserved") == "Pending"


@pytest.mark.parametrize("other", [{}, {"maxTimeLimit": "9h"}])
def test_a_visit_to_another_queue_does_not_renew_the_maximum(other):
    used = {"seconds_run": 3000, "seconds_deployed": 3000, "max_time_limit_seconds": HOUR}
    away = under(storing(waiting(wrapper("w")), time_limit_seconds=HOUR, **used), **other)
    away = with_status(away, settled(away).status)

    assert limits_in(under(away, maxTimeLimit="1h"))[1] == HOUR


RETURNS = {
    "what it used here counts when it comes back": (["here", "other"], HOUR + 600),
    "what it used elsewhere does not": (["other", "other"], 2 * HOUR),
    "a limit that was lowered counts from now": (["here", "here"], 2 * HOUR),
}


@pytest.mark.parametrize(("queues", "want"), RETURNS.values(), ids=RETURNS)
def test_an_admission_under_a_higher_maximum_does_not_renew_this_one(queues, want):
    start, move, end = (format_time(LONG_AGO + seconds) for seconds in (0, 3000, HOUR))
    periods = [
        UsagePeriod(began=start, ended=move, queue=queues[0]),
        UsagePeriod(began=move, ended=end, queue=queues[1]),
    ]
    observed = storing(
        waiting(wrapper("w", queue="here")),
        attempts=[Attempt(number=2, started_at=start, ended_at=end)],
        usage=Usage(began=start, since=end, periods=periods),
        **dict.fromkeys(("seconds_run", "seconds_deployed"), HOUR),
        **dict.fromkeys(("time_limit_seconds", "max_time_limit_seconds"), 9 * HOUR),
    )

    assert limits_in(under(observed, maxTimeLimit="1h")) == (want, want)


def under_an_hour(observed, seconds, used=None):
    """Return the situation this long after its attempt began, under a maximum of an hour."""
    stored = {"time_limit_seconds": HOUR, "max_time_limit_seconds": HOUR, "seconds_deployed": used}
    return replace(storing(under(observed, maxTimeLimit="1h"), **stored), now=LONG_AGO + seconds)


TIMED_OUT = ("Failed", "TimeLimit", 0)
IN_AN_INIT_CONTAINER = one_job(
    pending(node="node", created_at=LONG_AGO), warmupGracePeriodDuration="24h"
)
HIDDEN = {
    "a slow start has a tenth more": (IN_AN_INIT_CONTAINER, 3950, None, HEALTHY),
    "work in an init container ends": (IN_AN_INIT_CONTAINER, 3970, None, TIMED_OUT),
    "earlier attempts and their stops count": (one_job(running()), 100, 3900, TIMED_OUT),
    "a fault does not lift it": (replace(one_job(running()), fault="x"), 3970, None, TIMED_OUT),
}


@pytest.mark.parametrize(("observed", "seconds", "used", "want"), HIDDEN.values(), ids=HIDDEN)
def test_the_maximum_counts_what_the_time_limit_does_not(observed, seconds, used, want):
    assert outcome(under_an_hour(observed, seconds, used)) == want


def refusing(observed, outage):
    refusal = Refusal("no", retryable=True, outage=outage)
    return replace(observed, refusals={observed.plan.components[-1].ref: refusal})


def delayed_start(*components, **annotations):
    manifest = wrapper("w", *components, job(), admissionGracePeriodDuration="9h", **annotations)
    return under_an_hour(resuming(manifest), 2 * HOUR)


DELAYED = {
    "the operator was down": delayed_start(),
    "the API server fails": refusing(delayed_start(), outage=True),
    "only a Service exists": with_component(delayed_start(service()), 0),
    "it is stopped meanwhile": delayed_start(hold="true"),
}


@pytest.mark.parametrize("observed", DELAYED.values(), ids=DELAYED)
def test_a_start_that_an_outage_delays_uses_none_of_the_maximum(observed):
    status = settled(observed).status

    assert status.phase in ("Resuming", "Suspended")
    assert (status.deployed_since, status.seconds_deployed) == (None, None)


def test_the_maximum_counts_from_the_first_component():
    observed = delayed_start()
    assert [type(write) for write in settled(observed).writes][-1] is Create
    observed = with_component(observed, 0)
    observed.deployed[0].live.manifest["metadata"]["creationTimestamp"] = format_time(observed.now)

    status = decide(later(observed, 1)).status

    assert (status.phase, status.deployed_since) == ("Running", format_time(observed.now))


def test_a_refused_component_holds_no_quota_past_the_maximum():
    observed = refusing(delayed_start(), outage=False)
    observed = with_status(observed, settled(observed).status)

    assert outcome(later(observed, 2 * HOUR)) == TIMED_OUT


def test_the_time_to_stop_counts_towards_the_maximum():
    observed = under_an_hour(one_job(running(), hold="true"), 100)
    stopping = with_status(observed, decide(observed).status)

    status = settled(later(emptied(stopping), 300)).status

    assert (status.phase, status.seconds_run, status.seconds_deployed) == ("Suspended", 100, 400)


STOPS = {
    "a preempted attempt counts only its run": ("Preempted", 200, 1000, 60, 800),
    "and a start of more than a tenth": ("Preempted", 500, 1000, 60, 640),
    "one that found no room counts nothing": ("NoRoomOnNodes", None, 400, 5, None),
    "unless the user has made it wait": ("NoRoomOnNodes", None, 3000, 5, 2340),
    "a disruption may be the user's": ("PodDisrupted", 200, 1000, 60, 1060),
    "an outage does not lengthen a stop": ("Held", 200, 1000, 9000, 1360),
}


@pytest.mark.parametrize(("reason", "ran", "ended", "stop", "want"), STOPS.values(), ids=STOPS)
def test_what_an_attempt_has_used_of_the_maximum(reason, ran, ended, stop, want):
    observed = under_an_hour(one_job(running(), hold="true"), ended)
    status = decide(observed).status
    attempt = status.attempts[-1].but(
        reason=reason,
        running_at=ran and format_time(LONG_AGO + ran),
        back_off_seconds=None if ran else 90,
    )
    stopping = with_status(observed, status.but(attempts=[attempt]))

    assert settled(later(emptied(stopping), stop)).status.seconds_deployed == want


def test_a_hold_for_debugging_ends_at_the_maximum():
    hold = {"deletionOnFailureGracePeriodDuration": "24h", "retryLimit": "0"}
    observed = under_an_hour(one_job(running(), status=FAILED, **hold), 100)
    failed = observed.status.but(phase="Failed", finished_at=format_time(observed.now))

    assert decide(with_status(observed, failed)).wake_at == LONG_AGO + 3961


GRACE = {
    "without a limit it is whole": ({}, None, 86400),
    "a short maximum leaves the usual time": ({}, 10, 30),
    "a longer one leaves a tenth": ({}, HOUR, 360),
    "but at most ten minutes": ({}, 7 * DAY, 600),
    "the admin can allow more": ({"terminationGracePeriod": "1h"}, HOUR, HOUR),
    "or less, with no maximum": ({"terminationGracePeriod": "5s"}, None, 5),
}


@pytest.mark.parametrize(("limits", "maximum", "want"), GRACE.values(), ids=GRACE)
def test_pods_are_created_with_the_grace_period_that_they_may_have(limits, maximum, want):
    slow = job("slow", template(terminationGracePeriodSeconds=86400))
    manifest = wrapper("w", slow, forcefulDeletionGracePeriodDuration="24h")
    observed = storing(waiting(manifest, limits=limits), max_time_limit_seconds=maximum)

    made = render_component(
        observed.wrapper, observed.plan.components[0], observed.config, Additions()
    )

    assert made["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] == want


GREEDY = {
    "retryLimit": "1000000",
    "retryPausePeriodDuration": "24h",
    "forcefulDeletionGracePeriodDuration": "24h",
    "deleteAfterSuccessDuration": "87600h",
    "deleteAfterFailureDuration": "87600h",
    "deletionOnFailureGracePeriodDuration": "24h",
}
CAPS = {
    "retryLimit": (0, {"retry_limit": 0}),
    "retryPause": ("5s", {"retry_pause": 5}),
    "terminationGracePeriod": ("5s", {"forced_deletion": 5, "longest_stop": 5, "stop_limit": 5}),
    "deleteAfterSuccess": ("0s", {"delete_after_success": 0}),
    "deleteAfterFailure": ("5s", {"delete_after_failure": 5, "failure_hold": 5}),
}


@pytest.mark.parametrize("key", CAPS)
def test_each_cap_applies_by_itself_with_a_warning(key):
    value, changes = CAPS[key]

    capped = policy_of(ours(**GREEDY), settings(limits={key: value}))
    findings = reviewed(wrapper("w", **GREEDY), limits={key: value}).findings

    assert capped == replace(policy_of(ours(**GREEDY), settings()), **changes)
    assert any("your admin's limit" in each.message for each in findings)


def test_a_cap_applies_without_a_request_and_raises_none():
    config = settings(limits={"retryLimit": 5, "deleteAfterSuccess": "1h"})

    policy = policy_of({}, config)

    assert (policy.retry_limit, policy.delete_after_success) == (3, HOUR)


def test_the_grace_period_ceiling_still_caps_beneath_a_higher_limit():
    config = settings(limits={"retryPause": "5h"}, faultTolerance={"gracePeriodCeiling": "1h"})

    assert policy_of(ours(**GREEDY), config).retry_pause == HOUR


def pausing(pause, others_wait):
    observed = one_job(status=FAILED, retryPausePeriodDuration=pause)
    return under(emptied(with_status(observed, decide(observed).status)), others_wait)


PAUSES = {
    "a long pause gives way": ("1h", True, ("Suspended", False)),
    "but not if nobody waits": ("1h", False, ("Resetting", True)),
    "the default pause keeps its quota": ("90s", True, ("Resetting", True)),
}


@pytest.mark.parametrize(("pause", "others_wait", "want"), PAUSES.values(), ids=PAUSES)
def test_quota_in_a_retry_pause(pause, others_wait, want):
    status = settled(pausing(pause, others_wait)).status

    assert (status.phase, status.holds("QuotaReserved"), status.resetting_count) == (*want, 1)


def test_a_pause_outside_the_queue_parks_the_workload_and_lasts_as_long():
    observed = pausing("1h", True)
    decision = settled(observed)

    assert [w.patch["spec"] for w in decision.writes if w.ref.kind == "Workload"] == [
        {"active": False}
    ]
    assert (decision.status.reason("QuotaReserved"), decision.wake_at) == ("RetryPause", NOW + 3601)
    assert not later(with_status(observed, decision.status), 3601).ineligible


STOPS = {
    "DeactivatedDueToMaximumExecutionTimeExceeded": True,
    "DeactivatedDueToRequeuingLimitExceeded": True,
    "Deactivated": False,
}


@pytest.mark.parametrize("reason", STOPS)
def test_clean_up_covers_what_a_limit_of_kueues_has_stopped(reason):
    observed = waiting(wrapper("w"), limits={"deleteAfterFailure": "1m"})
    observed = with_workload(observed, admitted=False, spec={"active": False}, Evicted=reason)
    observed = with_status(observed, settled(observed).status)

    deletes = [Delete(observed.wrapper.ref) in decide(later(observed, s)).writes for s in (59, 62)]

    assert deletes == [False, STOPS[reason]]


ONLY_LOW = {"priorityClasses": {"*": ["low"], "ops": ["low", "high"]}}
HIGH_PODS = job("high", template(priorityClassName="high"))
PRIORITIES = {
    "no class is allowed": (wrapper("w"), ONLY_LOW, False),
    "a listed one is allowed": (
        wrapper("w", labels={K + "priority-class": "low"}),
        ONLY_LOW,
        False,
    ),
    "so is Kueue's default": (
        wrapper("w", labels={K + "priority-class": "default"}),
        ONLY_LOW,
        False,
    ),
    "another label is not": (wrapper("w", labels={K + "priority-class": "high"}), ONLY_LOW, True),
    "nor is a pod's class behind an allowed label": (
        wrapper("w", job("a"), HIGH_PODS, labels={K + "priority-class": "low"}),
        ONLY_LOW,
        True,
    ),
    "nor a gang's": (wrapper("w", podGroupPriorityClass="high"), ONLY_LOW, True),
    "a namespace's own list counts": (
        wrapper("w", HIGH_PODS),
        {"priorityClasses": {"*": [], "team": ["high"]}},
        False,
    ),
    "an unlisted namespace is free": (
        wrapper("w", HIGH_PODS),
        {"priorityClasses": {"x": []}},
        False,
    ),
}


@pytest.mark.parametrize(("manifest", "limits", "refused"), PRIORITIES.values(), ids=PRIORITIES)
def test_priority_classes(manifest, limits, refused):
    status = settled(waiting(manifest, limits=limits)).status

    assert status.reason("QuotaReserved") == ("PriorityClassNotAllowed" if refused else "Pending")


def running_at_high_priority():
    return started(wrapper("w", labels={keys.PRIORITY_LABEL: "high"}), running(), limits=ONLY_LOW)


def label_patches(decision):
    patches = (w.patch for w in decision.writes if isinstance(w, Patch) and w.ref.kind == keys.KIND)
    return [patch["metadata"]["labels"] for patch in patches if isinstance(patch, dict)]


def test_a_forbidden_edit_of_a_running_ones_priority_is_undone():
    decision = settled(storing(running_at_high_priority(), priority_class="low"))

    assert label_patches(decision) == [{keys.PRIORITY_LABEL: "low"}]


def test_one_that_ran_before_its_class_was_forbidden_runs_on_and_is_told():
    decision = settled(running_at_high_priority())

    assert (decision.status.phase, label_patches(decision)) == ("Running", [])
    assert "will not start again" in decision.status.warnings[0]
