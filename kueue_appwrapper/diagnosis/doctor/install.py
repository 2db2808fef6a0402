"""Checks of our install: the CRD, config, operator and webhooks, and competing controllers."""

from collections.abc import Iterator

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.config import needing_a_restart
from kueue_appwrapper.diagnosis.doctor.model import Problem, Survey, error, warning
from kueue_appwrapper.diagnosis.wording import kubectl, some, span
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, maps_at, text_at
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.workload.kueue import WORKLOAD_CRD, Mode

WRAPPER_CRD = f"appwrappers.{keys.GROUP}"
OPERATOR = "appwrapper-controller-manager"
INSTALL = "kueue-appwrapper manifests --image IMAGE | kubectl apply --server-side -f -"
INSTALL_KUEUE = (
    "kubectl apply --server-side -f "
    "https://github.com/kubernetes-sigs/kueue/releases/download/v0.17.8/manifests.yaml"
)
_RIVAL_IMAGES = ("project-codeflare/appwrapper", "codeflare-operator", "mcad-controller")
_WORKLOAD_WEBHOOKS = (f"workloads.{keys.GROUP}", f"releases.{keys.GROUP}")
_EXPIRY_NOTICE = 14 * 86400.0


def served_version(crd: Manifest, api_version: str) -> Manifest | None:
    wanted = api_version.rpartition("/")[2]
    versions = maps_at(crd, "spec", "versions")
    return next((v for v in versions if v["name"] == wanted and v.get("served")), None)


def restart_operator(survey: Survey) -> str:
    return kubectl(survey.namespace, "rollout", "restart", "deployment", OPERATOR)


def edit_operator_config(survey: Survey) -> str:
    return kubectl(survey.namespace, "edit", "configmap", "appwrapper-operator-config")


def edit_kueue_config(survey: Survey) -> str:
    return kubectl(survey.kueue_place.namespace, "edit", "configmap", survey.kueue_place.config_map)


def _operator_logs(survey: Survey) -> str:
    return kubectl(survey.namespace, "logs", f"deployment/{OPERATOR}")


def crds(survey: Survey) -> Iterator[Problem]:
    if WORKLOAD_CRD not in survey.crds:
        yield error("KueueMissing", "Kueue is not installed", INSTALL_KUEUE)
    if WRAPPER_CRD not in survey.crds:
        yield error("CRDMissing", "the AppWrapper CRD is not installed", INSTALL)
    elif not (version := served_version(survey.crds[WRAPPER_CRD], keys.API_VERSION)):
        problem = "the AppWrapper CRD is MCAD's. Deleting it deletes MCAD's AppWrappers and jobs"
        yield error("CRDIsMCAD", problem, kubectl("", "delete", "crd", WRAPPER_CRD), INSTALL)
    else:
        status = dig(version, "schema", "openAPIV3Schema", "properties", "status")
        if dig(status, "properties", "attempts") is None:
            problem = "the AppWrapper CRD is not ours, and drops the status fields that we add"
            yield error("CRDOutdated", problem, INSTALL)


def operator(survey: Survey) -> Iterator[Problem]:
    if survey.config_problem:
        edit = edit_operator_config(survey)
        outlook = "the operator keeps to its last good config"
        yield error("ConfigInvalid", f"{outlook}: {survey.config_problem}", edit)
    elif stale := needing_a_restart(map_at(survey.leader, "config"), survey.config):
        problem = f"the operator reads {', '.join(stale)} only when it starts"
        yield warning("RestartNeeded", problem, restart_operator(survey))
    if survey.lease is None:
        # An operator without --leader-elect takes no Lease, but its webhooks still answer.
        names = {text_at(c, "metadata", "name") for c in survey.webhook_configurations}
        if survey.webhook_failure or not names.issuperset(own_webhook_names(survey)):
            problem = "no operator has taken the Lease, and none serves the webhooks"
            yield warning("OperatorDown", problem, _operator_logs(survey), INSTALL)
    elif not survey.lease_holder:
        problem = "no operator holds the Lease, so nothing is started, stopped or released"
        yield error("OperatorDown", problem, _operator_logs(survey), restart_operator(survey))
    if survey.operator_lacks:
        yield error("OperatorRBAC", f"the operator may not {some(survey.operator_lacks)}", INSTALL)


def versions_of(survey: Survey) -> dict[str, str]:
    found = {
        "command": keys.VERSION,
        "manifests": text_at(
            survey.crds.get(WRAPPER_CRD), "metadata", "labels", keys.VERSION_LABEL
        ),
        "operator": text_at(survey.leader, "version"),
    }
    return {part: version for part, version in found.items() if version}


def version(survey: Survey) -> Iterator[Problem]:
    found = versions_of(survey)
    if (running := found.get("operator")) and running != (installed := found.get("manifests")):
        problem = (
            f"the operator is {running}, and its manifests are {installed or 'older'}: "
            "it may lack rights or status fields"
        )
        yield warning("VersionSkew", problem, INSTALL)


def own_webhook_names(survey: Survey) -> tuple[str, str]:
    settings = survey.config.cert_management
    return settings.mutating_webhook_config_name, settings.validating_webhook_config_name


def webhooks(survey: Survey) -> Iterator[Problem]:
    found = {text_at(c, "metadata", "name"): c for c in survey.webhook_configurations}
    restart = restart_operator(survey)
    for name in own_webhook_names(survey):
        hooks = maps_at(found.get(name), "webhooks")
        if not hooks:
            problem = f"{name} is missing, so any AppWrapper's author has the operator's rights"
            report = error if survey.config.webhooks_enabled else warning
            yield report("WebhookMissing", problem, INSTALL)
        elif not all(dig(hook, "clientConfig", "caBundle") for hook in hooks):
            yield error("CABundleMissing", f"{name} has no CA bundle", restart)
    mutating = maps_at(found.get(own_webhook_names(survey)[0]), "webhooks")
    absent = [name for name in _WORKLOAD_WEBHOOKS if all(h["name"] != name for h in mutating)]
    if absent and (survey.running_mode or survey.mode) is Mode.BUILTIN:
        problem = f"in builtin mode, pods are undercharged without the webhook {some(absent)}"
        yield error("WorkloadWebhookMissing", problem, INSTALL)
    if certificate := survey.certificate:
        left, end = certificate.expires_at - survey.now, format_time(certificate.expires_at)
        if left <= 0:
            yield error("CertificateExpired", f"the webhooks' certificate ended at {end}", restart)
        elif left < _EXPIRY_NOTICE:
            problem = f"the webhooks' certificate ends in {span(left)}, and has not been renewed"
            yield warning("CertificateExpiring", problem, restart)
        if certificate.untrusted_by:
            problem = f"{some(certificate.untrusted_by)} does not trust the webhooks' certificate"
            yield error("CertificateUntrusted", problem, restart)
    if survey.webhook_failure:
        problem = f"no AppWrapper can be created: {survey.webhook_failure}"
        # GKE's private clusters let the control plane reach only ports 443 and 10250.
        problem += ". Behind a firewall, install with `manifests --webhook-port 10250`"
        yield error("WebhookUnreachable", problem, _operator_logs(survey), restart)


def images_of(deployment: Manifest) -> list[str]:
    containers = maps_at(deployment, "spec", "template", "spec", "containers")
    return [text_at(container, "image") for container in containers]


def rivals(survey: Survey) -> Iterator[Problem]:
    for deployment in survey.deployments:
        namespace, name = deployment["metadata"]["namespace"], deployment["metadata"]["name"]
        images = [i for i in images_of(deployment) if any(part in i for part in _RIVAL_IMAGES)]
        if images and dig(deployment, "spec", "replicas") != 0:
            problem = f"Deployment {namespace}/{name} runs another controller, {images[0]}"
            stop = kubectl(namespace, "scale", "deployment", name, "--replicas=0")
            in_our_place = (namespace, name) == (survey.namespace, OPERATOR)
            yield error("AnotherController", problem, INSTALL if in_our_place else stop)
    for configuration in survey.webhook_configurations:
        name, hooks = configuration["metadata"]["name"], maps_at(configuration, "webhooks")
        # Kueue has webhooks of these names too, which do nothing in external mode.
        theirs = name not in own_webhook_names(survey) and "kueue" not in name
        if theirs and any(h["name"] in ("mappwrapper.kb.io", "vappwrapper.kb.io") for h in hooks):
            problem = f"{name} sends AppWrappers to another controller's webhook"
            edit = kubectl("", "edit", configuration["kind"].lower(), name)
            yield error("AnotherWebhook", f"{problem}: remove that entry", edit)
