"""No attempt starts whose pods Kueue would queue again."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.lifecycle.model import Lookups
from kueue_appwrapper.plan.render import Additions, render_component
from kueue_appwrapper.workload.kueue import CONFIG_KEY, KueueSettings, read_kueue_config
from tests.builders import component, job, pod_set, resource, template, wrapper
from tests.e2e.kinds.manifests import volcano_job
from tests.unit.situations import HEALTHY, outcome, running, settled, started, waiting

LISTED = "Job.v1alpha1.batch.volcano.sh"
LABELLED = template(labels={keys.QUEUE_LABEL: "q"})
VOLCANO = volcano_job(template())
PODS = "integrations: {frameworks: [pod]}"


def custom(api_version="example.com/v1", kind="Widget", **metadata):
    manifest = resource(api_version, kind, "x", spec={"template": template()})
    manifest["metadata"] |= metadata
    return component(manifest, pod_set())


def kueue(text):
    return KueueSettings(config=read_kueue_config({"data": {CONFIG_KEY: text}}))


CASES = {
    "no default queue and no label": (VOLCANO, PODS, False, ""),
    "a default queue": (VOLCANO, PODS, True, LISTED),
    "a label on the pods": (volcano_job(LABELLED), PODS, False, "remove this label"),
    "Kueue manages all jobs": (VOLCANO, f"{PODS}\nmanageJobsWithoutQueueName: true", False, LISTED),
    "a custom kind": (custom(), PODS, True, "Widget.v1.example.com"),
    "one in a group that Kueue knows": (
        custom("kubeflow.org/v1", "Notebook"),
        PODS,
        True,
        "Notebook",
    ),
    "a kind that Kueue follows": (job(pods=LABELLED), PODS, True, ""),
    "a kind that its config lists": (
        volcano_job(LABELLED),
        f"integrations: {{frameworks: [pod], externalFrameworks: [{LISTED}]}}",
        True,
        "",
    ),
    "Kueue queues no pods": (VOLCANO, "integrations: {frameworks: [batch/job]}", True, ""),
    "Kueue leaves the namespace alone": (
        VOLCANO,
        f"{PODS}\nmanagedJobsNamespaceSelector: {{matchLabels: {{a: b}}}}",
        True,
        "",
    ),
}


@pytest.mark.parametrize(("part", "config", "has_default", "fix"), CASES.values(), ids=CASES)
def test_it_waits_outside_its_queue_and_gives_the_fix(part, config, has_default, fix):
    observed = waiting(wrapper("w", part), kueue(config))
    observed = replace(observed, lookups=Lookups(has_default_queue=has_default))

    status = settled(observed).status

    assert (status.reason("QuotaReserved") == reasons.QUEUED_TWICE) == bool(fix)
    assert fix in status.message("QuotaReserved")
    assert observed.ineligible == bool(fix)


def test_one_that_runs_goes_on():
    observed = started(wrapper("w", volcano_job(LABELLED)), running())
    assert (observed.spec_obstacle, outcome(observed)) == (None, HEALTHY)


def test_a_custom_kind_gets_no_queue_label_to_hand_down():
    observed = waiting(wrapper("w", custom(labels={keys.QUEUE_LABEL: "q"})))
    made = render_component(
        observed.wrapper, *observed.plan.components, observed.config, Additions()
    )
    assert made["metadata"]["labels"] == {keys.WRAPPER_LABEL: "w"}
