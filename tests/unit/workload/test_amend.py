"""What the webhook and the controller do to a Workload that Kueue's own integration has made."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.access import User
from kueue_appwrapper.k8s.manifest import controller_reference
from kueue_appwrapper.k8s.paths import pod_template_at
from kueue_appwrapper.k8s.quantities import parse_resources
from kueue_appwrapper.lifecycle.model import Lookups
from kueue_appwrapper.validation.exchange import AdmissionRequest
from kueue_appwrapper.validation.workloads import amend_workload, clear_reclaimed
from kueue_appwrapper.workload.amend import PodDefaults, check_limit_ranges
from kueue_appwrapper.workload.kueue import KueueSettings, Mode
from kueue_appwrapper.workload.view import workload_of
from tests.builders import A, container, job, resource, template, wrapper
from tests.e2e.kinds.manifests import ray_job, ray_spec
from tests.patches import patched
from tests.unit.situations import conditions, waiting

BUILTIN = KueueSettings(Mode.BUILTIN)
SIDECAR = container(name="sidecar", restartPolicy="Always")
CLAIMS = [{"name": "gpu", "resourceClaimTemplateName": "four"}]
NONE = PodDefaults()
DEFAULTS = PodDefaults(parse_resources({"cpu": "100m"}), {"vm": parse_resources({"cpu": "250m"})})


def made_by_kueue(observed, keeps=()):
    """The Workload, with only the containers' names and resources, and the fields in `keeps`."""

    def copy(pod_set):
        spec = pod_template_at(observed.plan.components[pod_set.place[0]].manifest, pod_set.path)[
            "spec"
        ]
        return {
            part: [{k: c[k] for k in ("name", "resources", *keeps) if k in c} for c in spec[part]]
            for part in ("initContainers", "containers")
            if part in spec
        }

    pod_sets = [
        {"name": "x", "count": each.allocation.wanted, "template": {"spec": copy(each)}}
        for each in observed.plan.pod_sets()
        if each.reported
    ]
    made = resource(keys.KUEUE_API_VERSION, "Workload", "made", spec={"podSets": pod_sets})
    made["metadata"] |= {
        "resourceVersion": "1",
        "ownerReferences": [controller_reference(observed.wrapper.ref)],
        "finalizers": [keys.WORKLOAD_FINALIZER],
    }
    return made


def amended(observed, made=None, defaults=NONE):
    made = made or made_by_kueue(observed)
    request = AdmissionRequest("CREATE", "team", User.of({}), made, {})
    return patched(made, amend_workload(request, observed.wrapper, observed.review, defaults).patch)


def extras(workload):
    spec = workload["spec"]["podSets"][0]["template"]["spec"]
    return {key: value for key, value in spec.items() if "ontainers" not in key}


def limited(cpu):
    return [container(resources={"limits": {"cpu": cpu}})]


AMENDMENTS = {
    "plain containers gain nothing": (job(), DEFAULTS, {}),
    "a sidecar is added": (
        job(pods=template(cpu="2", initContainers=[SIDECAR])),
        NONE,
        {"overhead": {"cpu": "1"}},
    ),
    "an ordinary init container is not": (
        job(pods=template(initContainers=[container(name="init", cpu="3")])),
        NONE,
        {},
    ),
    "claims are put back": (
        job(pods=template(resourceClaims=CLAIMS)),
        NONE,
        {"resourceClaims": CLAIMS},
    ),
    "a RuntimeClass is left to Kueue": (
        job(pods=template(runtimeClassName="vm")),
        DEFAULTS,
        {"runtimeClassName": "vm"},
    ),
    "its overhead joins ours, which would hide it": (
        job(pods=template(runtimeClassName="vm", initContainers=[SIDECAR])),
        DEFAULTS,
        {"runtimeClassName": "vm", "overhead": {"cpu": "1250m"}},
    ),
    "a pod-level request covers the sidecar": (
        job(pods=template(resources={"requests": {"cpu": "3"}}, initContainers=[SIDECAR])),
        NONE,
        {"resources": {"requests": {"cpu": "3"}}},
    ),
    "a limit needs nothing with no LimitRange": (
        job(pods=template(containers=limited("4"))),
        NONE,
        {},
    ),
    "a limit is made up to from the default request": (
        job(pods=template(containers=limited("4"))),
        DEFAULTS,
        {"overhead": {"cpu": "3900m"}},
    ),
    "Ray's head is charged for the submitter": (
        ray_job(cluster=ray_spec(template())),
        NONE,
        {"overhead": {"cpu": "500m", "memory": "200Mi"}},
    ),
}


@pytest.mark.parametrize(("part", "defaults", "want"), AMENDMENTS.values(), ids=AMENDMENTS)
def test_the_webhook_adds_what_kueue_drops_and_the_controller_agrees(part, defaults, want):
    observed = waiting(wrapper("w", part), BUILTIN)

    workload = amended(observed, defaults=defaults)

    assert extras(workload) == want
    lookups = Lookups(pod_defaults=defaults)
    assert writes_for(replace(observed, lookups=lookups), workload) == []


def test_a_kueue_that_keeps_sidecars_is_not_charged_twice():
    observed = waiting(wrapper("w", job(pods=template(initContainers=[SIDECAR]))), BUILTIN)
    assert extras(amended(observed, made_by_kueue(observed, keeps=["restartPolicy"]))) == {}


def test_the_view_shows_the_pods_requests_and_not_the_amended_templates():
    observed = waiting(wrapper("w", job(pods=template(containers=limited("4")))), BUILTIN)
    (charge,) = workload_of(amended(observed, defaults=DEFAULTS)).charges
    assert charge.requests == {"cpu": 4}


PARKED = {
    "nothing to wait for": (wrapper("w"), False),
    "a lifted hold": (wrapper("w", hold="false"), False),
    "a hold": (wrapper("w", hold="true"), True),
    "after": (wrapper("w", after="a"), True),
    "afterAny": (wrapper("w", afterAny="a"), True),
    "an array's limit": (wrapper("w", labels={A + "array": "a"}, arrayLimit=1), True),
    "an invalid spec": (wrapper("w", job(), job()), True),
}


@pytest.mark.parametrize(("manifest", "parked"), PARKED.values(), ids=PARKED)
def test_what_may_have_to_wait_is_created_inactive(manifest, parked):
    workload = workload_of(amended(waiting(manifest, BUILTIN)))

    assert (not workload.active, keys.PARKED in workload.annotations) == (parked, parked)
    assert workload.finalizers == (keys.WORKLOAD_FINALIZER,)


def test_a_workload_with_another_count_stays_inactive_and_the_wrapper_says_why():
    observed = waiting(wrapper("w", job(parallelism=3)), BUILTIN)
    made = made_by_kueue(observed)
    made["spec"]["podSets"][0]["count"] = 1

    workload = amended(observed, made)

    assert workload["spec"]["active"] is False
    assert writes_for(observed, workload) == []
    waits = replace(observed, workloads=[workload_of(workload)]).queueing.reason_to_wait()
    assert "put all of its pods" in waits.message


def writes_for(observed, workload):
    return replace(observed, workloads=[workload_of(workload)]).queueing.workload_writes()


def applied(manifest, patch):
    if isinstance(patch, list):
        return patched(manifest, [step for step in patch if step["op"] != "replace"])
    merged = dict(manifest)
    for key, value in patch.items():
        merged[key] = applied(manifest.get(key, {}), value) if isinstance(value, dict) else value
    return {key: value for key, value in merged.items() if value is not None}


def test_a_workload_that_the_webhook_missed_is_amended_only_while_it_is_inactive():
    observed = waiting(wrapper("w", job(pods=template(initContainers=[SIDECAR]))), BUILTIN)
    workload, history = made_by_kueue(observed), []

    while (writes := writes_for(observed, workload)) and len(history) < 9:
        workload = applied(workload, writes[0].patch)
        history.append((workload["spec"].get("active", True), extras(workload)))

    charged = {"overhead": {"cpu": "1"}}
    assert history == [(False, {}), (False, charged), (True, charged), (True, charged)]


def test_an_undercharged_admission_starts_nothing():
    observed = waiting(wrapper("w", job(pods=template(resourceClaims=CLAIMS))), BUILTIN)
    workload = made_by_kueue(observed)
    workload["metadata"]["finalizers"].append(keys.WRAPPER_FINALIZER)
    workload["status"] = {"conditions": conditions(QuotaReserved="x", Admitted="x")}

    queueing = replace(observed, workloads=[workload_of(workload)]).queueing

    assert queueing.reason_to_wait().reason == "Requeued"
    assert [write.patch["spec"] for write in queueing.workload_writes()] == [{"active": False}]


def test_a_workload_has_our_finalizer_only_while_it_holds_quota():
    seen = waiting(wrapper("w"), BUILTIN)
    admitted = amended(seen) | {"status": {"conditions": conditions(QuotaReserved="x")}}

    protected = applied(admitted, writes_for(seen, admitted)[0].patch)
    released = applied(protected, writes_for(seen, protected | {"status": {}})[0].patch)

    assert protected["metadata"]["finalizers"] == [keys.WRAPPER_FINALIZER, keys.WORKLOAD_FINALIZER]
    assert released["metadata"]["finalizers"] == [keys.WORKLOAD_FINALIZER]


@pytest.mark.parametrize(("evicted", "want"), [({}, []), ({"Evicted": "x"}, [{"active": True}])])
def test_a_parked_admission_is_activated_only_once_kueue_has_evicted_it(evicted, want):
    parked = amended(waiting(wrapper("w", hold="true"), BUILTIN))
    parked["metadata"]["finalizers"].append(keys.WRAPPER_FINALIZER)
    parked["status"] = {"conditions": conditions(QuotaReserved="x", Admitted="x", **evicted)}

    writes = writes_for(waiting(wrapper("w"), BUILTIN), parked)

    assert [write.patch["spec"] for write in writes] == want


LIMIT_RANGES = {
    "a limit below the default": (job(pods=template(containers=limited("50m"))), "a request"),
    "a limit above it": (job(pods=template(containers=limited("1"))), ""),
    "a head at the maximum": (ray_job(cluster=ray_spec(template(cpu="8"))), ""),
    "a head with room": (ray_job(cluster=ray_spec(template(cpu="7"))), ""),
}


@pytest.mark.parametrize(("part", "fix"), LIMIT_RANGES.values(), ids=LIMIT_RANGES)
def test_what_kueue_would_never_admit_under_a_limit_range_is_warned_of(part, fix):
    limits = [
        {"type": "Container", "defaultRequest": {"cpu": "100m"}},
        {"type": "Pod", "max": {"cpu": "8"}},
        {"type": "Pod", "max": {"cpu": "9"}},
    ]
    defaults = PodDefaults.of([{"spec": {"limits": limits}}], (), BUILTIN.capabilities)

    findings = check_limit_ranges(waiting(wrapper("w", part), BUILTIN).plan, defaults)

    assert [fix in finding.message for finding in findings] == [True] * bool(fix)


@pytest.mark.parametrize(("admission", "kept"), [({"clusterQueue": "q"}, True), (None, False)])
def test_reclaimed_pods_go_with_the_admission(admission, kept):
    new = {"status": {"admission": admission, "reclaimablePods": [{"name": "a", "count": 1}]}}

    answer = clear_reclaimed(AdmissionRequest("UPDATE", "team", User.of({}), new, {}))

    assert ("reclaimablePods" in patched(new, answer.patch)["status"]) == kept
