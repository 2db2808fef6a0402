"""`submit`, `rerun` and `explain` leave to the cluster what depends on the admin's config."""

import pytest

from kueue_appwrapper.api.findings import errors_in
from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
from kueue_appwrapper.k8s.manifest import clone
from kueue_appwrapper.plan.reported import reported_plan
from kueue_appwrapper.validation.validate import validate_create
from kueue_appwrapper.workload.kueue import OFFLINE
from kueue_appwrapper.wrap.edits import Edits
from kueue_appwrapper.wrap.submission import Script, Submission, prepare
from tests import builders as b
from tests.commands import run
from tests.unit.situations import settings, settled, waiting, with_status

WIDGET = b.resource("example.com/v1", "Widget", "x", spec={"size": 3, "worker": b.template()})
PODS = {"path": "template.spec.worker", "replicasPath": "template.spec.size"}
DESCRIBED = {"kinds": [{"apiVersion": "example.com/v1", "kind": "Widget", "podSets": [PODS]}]}
DAEMONS = b.deployment("x", kind="DaemonSet")
ROLE = b.resource("rbac.authorization.k8s.io/v1", "Role", "reader")

ALLOWED = {
    "a described kind": ([WIDGET], {}, DESCRIBED),
    "a described kind beside a Job": ([b.job(), WIDGET], {}, DESCRIBED),
    "a described kind whose pods we could not count": (
        [DAEMONS],
        {},
        {
            "kinds": [
                {
                    "apiVersion": "apps/v1",
                    "kind": "DaemonSet",
                    "podSets": [{"path": "template.spec.template"}],
                }
            ]
        },
    ),
    "an allowed Role": ([b.job(), ROLE], {}, {"allowedRoleKinds": ["Role"]}),
    "a gang scheduler under another name": (
        [b.job(pods=b.template(schedulerName="ours"))],
        {"pod_group": "volcano"},
        {"podGroup": {"schedulerNames": {"volcano": "ours"}}},
    ),
}


@pytest.mark.parametrize(("manifests", "options", "config"), ALLOWED.values(), ids=ALLOWED)
def test_submit_sends_what_only_an_admins_config_allows(manifests, options, config):
    prepared = prepare(
        Submission(manifests=manifests, queue="q", image="new", **options), "", Script()
    )

    (wrapper,) = prepared.wrappers
    checked = validate_create(wrapper, settings(**config), OFFLINE)
    assert (errors_in(prepared.findings), errors_in(checked.findings)) == ([], [])
    assert errors_in(validate_create(wrapper, settings(), OFFLINE).findings)
    plan = checked.review.plan
    assert {p.template["spec"]["containers"][0]["image"] for p in plan.pod_sets()} == {"new"}
    assert not any(component.helper for component in plan.components)


def test_a_dry_run_says_what_the_admin_must_have_allowed():
    ran = run("submit", "--dry-run", "-q", "q", "-f", "-", stdin=[b.job(), ROLE])

    assert (ran.code, "unless your admin's config allows it" in ran.err) == (0, True)
    assert "allowedRoleKinds" in ran.err


def test_submit_still_refuses_what_no_config_can_allow():
    bound = b.resource("rbac.authorization.k8s.io/v1", "ClusterRole", "reader")

    assert run("submit", "--dry-run", "-f", "-", stdin=[b.job(), bound]).code == 1


def stored(manifest):
    observed = waiting(manifest, **DESCRIBED)
    return with_status(observed, settled(observed).status).wrapper


def test_a_rerun_edits_the_pod_templates_that_the_operator_has_reported():
    spare = {"spec": WIDGET["spec"] | {"spare": b.template()}}
    manifest = b.wrapper("w", clone(WIDGET | spare))

    Edits(image="new").apply(manifest, reported_plan(stored(manifest)))

    spec = manifest["spec"]["components"][0]["template"]["spec"]
    assert (spec["worker"]["spec"]["containers"][0]["image"], spec["spare"]) == (
        "new",
        b.template(),
    )


def test_explain_counts_a_described_kind_with_no_workload_to_read():
    assert ExplainSnapshot(stored(b.wrapper("w", WIDGET)), 0).asked == [{"cpu": 3}]
