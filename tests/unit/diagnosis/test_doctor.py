from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import Config, parse_config
from kueue_appwrapper.diagnosis.doctor.checks import run_checks
from kueue_appwrapper.diagnosis.doctor.install import WRAPPER_CRD
from kueue_appwrapper.diagnosis.doctor.model import ServingCertificate, Survey
from kueue_appwrapper.diagnosis.doctor.takeover import differences
from kueue_appwrapper.k8s.manifest import controller_reference
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.workload.kueue import (
    BUILTIN_FRAMEWORK,
    CONFIG_KEY,
    EXTERNAL_FRAMEWORK,
    WORKLOAD_CRD,
)
from kueue_appwrapper.workload.view import workload_of
from scripts.crd import custom_resource_definition
from tests import builders as b

NOW, DAY = 10_000_000.0, 86400


def serving(version):
    return {"spec": {"versions": [{"name": version, "served": True}]}}


def lease(age, holder="a"):
    spec = {"holderIdentity": holder, "leaseDurationSeconds": 15}
    return {"spec": spec | {"renewTime": format_time(NOW - age)}}


def leading_in(mode):
    said = f'{{"holder": "a", "mode": "{mode}"}}'
    return lease(1) | {"metadata": {"annotations": {keys.LEASE_HOLDER: said}}}


def webhooks(name, names=("vappwrapper.kb.io",)):
    hooks = [{"name": each, "clientConfig": {"caBundle": "eA=="}} for each in names]
    return b.resource("", "ValidatingWebhookConfiguration", name, webhooks=hooks)


def deployment(namespace, image, **spec):
    found = b.deployment("d", b.template(containers=[b.container(image=image)]), **spec)
    found["metadata"]["namespace"] = namespace
    return [found]


def stored(*components, status=None, **annotations):
    manifest = b.wrapper("w", *components, **annotations) | {"status": status or {}}
    manifest["metadata"] |= {"namespace": "team", "uid": "1"}
    return AppWrapper.model_validate(manifest)


def waiting(reason):
    condition = {"type": "QuotaReserved", "status": "False", "reason": reason, "message": ""}
    return stored(status={"conditions": [condition | {"lastTransitionTime": format_time(NOW)}]})


def workload(reserved_for, count=1, pods=None):
    since = format_time(NOW - reserved_for)
    manifest = b.resource(
        keys.KUEUE_API_VERSION,
        "Workload",
        "wl",
        spec={"podSets": [{"name": "a", "count": count, "template": pods or b.template()}]},
        status={
            "conditions": [{"type": "QuotaReserved", "status": "True", "lastTransitionTime": since}]
        },
    )
    owners = [controller_reference(stored().ref)]
    manifest["metadata"] |= {"namespace": "team", "ownerReferences": owners}
    return [workload_of(manifest)]


CRDS = {WRAPPER_CRD: custom_resource_definition(), WORKLOAD_CRD: serving("v1beta2")}
MUTATING = "appwrapper-mutating-webhook-configuration"
OURS = [
    webhooks(MUTATING, [f"{each}.workload.codeflare.dev" for each in ("workloads", "releases")]),
    webhooks("appwrapper-validating-webhook-configuration"),
]
NOT_AMENDING = {"webhook_configurations": [webhooks(MUTATING), OURS[1]]}
STOCK = {"data": {CONFIG_KEY: f"integrations: {{frameworks: [{BUILTIN_FRAMEWORK}]}}"}}
SOUND = Survey(
    now=NOW,
    namespace="appwrapper-system",
    crds=CRDS,
    kueue_config_map={
        "data": {CONFIG_KEY: f"integrations: {{externalFrameworks: [{EXTERNAL_FRAMEWORK}]}}"}
    },
    lease=lease(1),
    webhook_configurations=[*OURS, webhooks("kueue-validating-webhook-configuration")],
    certificate=ServingCertificate(NOW + 300 * DAY),
)
CASES = {
    "a sound install has no problem": ({}, []),
    "no Kueue": ({"crds": {WRAPPER_CRD: CRDS[WRAPPER_CRD]}}, ["KueueMissing"]),
    "MCAD's CRD": ({"crds": CRDS | {WRAPPER_CRD: serving("v1beta1")}}, ["CRDIsMCAD"]),
    "upstream's CRD": ({"crds": CRDS | {WRAPPER_CRD: serving("v1beta2")}}, ["CRDOutdated"]),
    "an old Kueue API": ({"crds": CRDS | {WORKLOAD_CRD: serving("v1beta1")}}, ["KueueTooOld"]),
    "an old Kueue": (
        {"deployments": deployment("kueue-system", "k/kueue:v0.9.1")},
        ["KueueTooOld"],
    ),
    "an early release of 0.17": (
        {"deployments": deployment("kueue-system", "k/kueue:v0.17.3")},
        ["KueueTooOld"],
    ),
    "a new Kueue is fine": ({"deployments": deployment("kueue-system", "k/kueue:v0.19.2")}, []),
    "a Kueue by digest": ({"deployments": deployment("kueue-system", "k/kueue@sha256:0")}, []),
    "Kueue's config is missing": ({"kueue_config_map": None}, ["KueueConfigMissing"]),
    "another mode": ({"config": parse_config({"kueue": {"mode": "builtin"}})[0]}, ["ModeMismatch"]),
    "a Lease that ran out": ({"lease": lease(60)}, ["OperatorDown"]),
    "a released Lease": ({"lease": lease(0, "")}, ["OperatorDown"]),
    "no Lease, but webhooks that answer": ({"lease": None}, []),
    "no Lease and no answer": (
        {"lease": None, "webhook_failure": "refused"},
        ["OperatorDown", "WebhookUnreachable"],
    ),
    "a mounted certificate is fine": ({"certificate": None}, []),
    "a certificate about to expire is reported": (
        {"certificate": ServingCertificate(NOW + DAY)},
        ["CertificateExpiring"],
    ),
    "upstream's running controller is reported": (
        {"deployments": deployment("a", "k/project-codeflare/appwrapper:v1")},
        ["AnotherController"],
    ),
    "upstream's controller at zero replicas is fine": (
        {"deployments": deployment("a", "k/project-codeflare/appwrapper:v1", replicas=0)},
        [],
    ),
    "a leader in another mode than Kueue's": ({"lease": leading_in("builtin")}, ["ModeMismatch"]),
    "a leader in Kueue's mode is fine": ({"lease": leading_in("external")}, []),
    "a stock Kueue is fine": ({"kueue_config_map": STOCK}, []),
    "builtin mode needs the webhook for Workloads": (
        NOT_AMENDING | {"kueue_config_map": STOCK},
        ["WorkloadWebhookMissing"],
    ),
    "external mode does not": (NOT_AMENDING, []),
    "an invalid spec never starts": ({"wrappers": [waiting("InvalidSpec")]}, ["InvalidSpec"]),
    "a wait for quota is fine": ({"wrappers": [waiting("Pending")]}, []),
    "a gang with no CRD": ({"wrappers": [stored(podGroup="volcano")]}, ["GangCRDMissing"]),
    "a finished gang": ({"wrappers": [stored(podGroup="volcano", status={"phase": "Failed"})]}, []),
    "an ownerless Workload is an orphan": ({"workloads": workload(1)}, ["OrphanedWorkload"]),
    "no orphan where wrappers are hidden": (
        {"workloads": workload(1), "hidden": {"appwrappers"}},
        [],
    ),
    "long idle quota": ({"wrappers": [stored()], "workloads": workload(601)}, ["QuotaWithoutPods"]),
    "briefly idle quota is fine": ({"wrappers": [stored()], "workloads": workload(599)}, []),
    "quota with pods is fine": (
        {"wrappers": [stored()], "workloads": workload(601), "pods": {("team", "w"): [Pod("p")]}},
        [],
    ),
}


@pytest.mark.parametrize(("changes", "codes"), CASES.values(), ids=CASES)
def test_doctor_reports_exactly_the_problems_that_exist_each_with_a_command(changes, codes):
    problems = [each for each in run_checks(replace(SOUND, **changes)) if each["code"]]
    assert [problem["code"] for problem in problems] == codes
    assert all(problem["commands"] for problem in problems)


PLAIN = b.job(backoffLimit=0)
SIDECAR = b.template(initContainers=[b.container(name="side", restartPolicy="Always")])
ROLE = b.resource("rbac.authorization.k8s.io/v1", "Role", "r")
RAN = {"componentStatus": [{"name": "j", "kind": "Job", "apiVersion": "v", "podSets": []}]}
TAKEOVERS = {
    "a plain Job is treated the same": (stored(PLAIN), workload(1), []),
    "a finished AppWrapper is ignored": (stored(status={"phase": "Succeeded"}), [], []),
    "an undercounted Job would be charged more": (
        stored(b.job(backoffLimit=0, parallelism=4)),
        workload(1, count=3),
        [
            "charged for 3 pods, and would be for 4",
            "cpu=3, and in external mode would be charged cpu=4",
        ],
    ),
    "a sidecar": (stored(b.job(pods=SIDECAR, backoffLimit=0)), workload(1), ["charged cpu=2"]),
    "a failed pod is left to its Job": (stored(b.job()), [], ["left to Job job"]),
    "the reset policy changes nothing": (stored(b.job(), podFailurePolicy="reset"), [], []),
    "waves": (stored(b.job(backoffLimit=0, completions=8)), [], ["all 8 completions, not after 1"]),
    "a claim would be kept through a retry": (stored(PLAIN, b.claim()), [], ["would be kept"]),
    "a waiting Role would not start": (stored(PLAIN, ROLE), [], ["would not start: "]),
    "a Role that has run may go on": (stored(PLAIN, ROLE, status=RAN), [], ["a new one like it"]),
}


@pytest.mark.parametrize(("wrapper", "workloads", "want"), TAKEOVERS.values(), ids=TAKEOVERS)
def test_a_takeover_preview_lists_exactly_what_would_change(wrapper, workloads, want):
    survey = Survey(NOW, "", Config(), wrappers=[wrapper], workloads=workloads)
    messages = [difference.message for difference in differences(survey)]
    assert len(messages) == len(want), messages
    assert all(words in message for words, message in zip(want, messages, strict=True)), messages
