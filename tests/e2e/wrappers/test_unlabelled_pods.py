"""Pods whose template lacks our label, as upstream left a RayJob's submitter, are watched too."""

from tests.builders import WRAPPER_LABEL, job, pod, template, wrapper
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.custom_kinds import CustomKind


def test_they_are_found_by_their_owners_and_count_against_the_charge(tenant):
    widget = CustomKind(tenant)
    tenant.create(wrapper("w", widget.component(size=1), retryLimit=0, **steps.AT_ONCE))
    widget.live()
    tenant.patch(widget.resource, "x", {"spec": {"worker": {"metadata": {"labels": None}}}})
    steps.warns(tenant, "w", "lack our label")
    tenant.create(pod("stranger"))

    tenant.create(steps.owned_by(widget.live(), job("between", template())))

    steps.running_pods(tenant, "w", 1)
    widget.start_pods("extra")
    steps.says(tenant, "w", "Unhealthy", "ExceedsCharge", "more pods than the 1")
    steps.until(
        tenant, "w", lambda _: list(map(steps.name_of, tenant.list("pods"))) == ["stranger"]
    )
    assert WRAPPER_LABEL not in tenant.get("pods", "stranger")["metadata"].get("labels", {})


def test_one_whose_owner_the_operator_may_not_read_is_found_by_its_variables(tenant):
    widget, between = CustomKind(tenant), CustomKind(tenant, "Stage", verbs=[])
    tenant.create(wrapper("w", widget.component(size=1)))
    widget.live()
    tenant.patch(widget.resource, "x", {"spec": {"worker": {"metadata": {"labels": None}}}})
    steps.warns(tenant, "w", "lack our label")
    tenant.create(steps.owned_by(tenant.create(between.manifest("theirs")), pod("stranger")))

    stage = tenant.create(steps.owned_by(widget.live(), between.manifest("ours")))
    widget.start_pods("own", owner=stage)

    steps.ready(tenant, "w")
    assert list(map(steps.name_of, steps.running_pods(tenant, "w", 1))) == ["own"]
