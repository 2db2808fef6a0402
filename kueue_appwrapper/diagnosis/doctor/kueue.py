"""Checks of Kueue against our mode: its version, config, rights and MultiKueue workers."""

import re
from collections.abc import Iterator, Sequence

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.status import QUOTA_RESERVED
from kueue_appwrapper.diagnosis.doctor.install import (
    INSTALL,
    INSTALL_KUEUE,
    WRAPPER_CRD,
    edit_kueue_config,
    edit_operator_config,
    images_of,
    served_version,
)
from kueue_appwrapper.diagnosis.doctor.model import Problem, Survey, error, warning
from kueue_appwrapper.diagnosis.wording import kubectl, some
from kueue_appwrapper.k8s.manifest import Manifest, condition_of, is_true, text_at
from kueue_appwrapper.workload.choose import way_in
from kueue_appwrapper.workload.kueue import (
    DEFAULT_MODE,
    EXTERNAL_FRAMEWORK,
    KUEUE_LABEL,
    WORKLOAD_CRD,
    Mode,
    how_to_list_us,
    mismatch,
)

_USUAL_NAME = "kueue-controller-manager"
_IMAGE = re.compile(r"(?:^|/)kueue(?::v?([0-9]+\.[0-9]+\.[0-9]+)|[:@]|$)")
_OLDEST = (0, 17, 4)


def _deployment(deployments: Sequence[Manifest], namespace: str) -> Manifest | None:
    here = (d for d in deployments if d["metadata"]["namespace"] == namespace)
    return next(filter(_is_kueue, here), None)


def _is_kueue(deployment: Manifest) -> bool:
    key, _, value = KUEUE_LABEL.partition("=")
    labelled = text_at(deployment, "metadata", "labels", key) == value
    return labelled or any(map(_IMAGE.search, images_of(deployment)))


def kueue_account(deployments: Sequence[Manifest], namespace: str) -> str:
    spec = ("spec", "template", "spec", "serviceAccountName")
    return text_at(_deployment(deployments, namespace), *spec) or _USUAL_NAME


def version(survey: Survey) -> Iterator[Problem]:
    crd = survey.crds.get(WORKLOAD_CRD)
    if crd and not served_version(crd, keys.KUEUE_API_VERSION):
        yield error("KueueTooOld", f"Kueue does not serve {keys.KUEUE_API_VERSION}", INSTALL_KUEUE)
        return
    for image in images_of(_deployment(survey.deployments, survey.kueue_place.namespace) or {}):
        found = _IMAGE.search(image)
        if found and found[1] and tuple(map(int, found[1].split("."))) < _OLDEST:
            problem = f"Kueue {found[1]} is older than {'.'.join(map(str, _OLDEST))}"
            yield warning("KueueTooOld", problem, INSTALL_KUEUE)


def configuration(survey: Survey) -> Iterator[Problem]:
    settings, kueue, mode = survey.kueue_place, survey.kueue, survey.mode
    said = (w.status for w in survey.wrappers)
    stopped = next((s for s in said if s.reason(QUOTA_RESERVED) == reasons.MODE_MISMATCH), None)
    if kueue is None:
        problem = (
            f"Kueue's config is not at {settings.namespace}/{settings.config_map}: "
            "set kueue.namespace and kueue.configMap in the operator's config"
        )
        yield (warning if mode else error)(
            "KueueConfigMissing", problem, edit_operator_config(survey)
        )
    elif kueue.mode is None:
        problem = f"Kueue ignores AppWrappers: {how_to_list_us(kueue)}"
        yield error("KueueIgnoresUs", problem, _switch(survey.running_mode or mode))
    elif other := next((m for m in (survey.running_mode, mode) if m and m is not kueue.mode), None):
        yield error("ModeMismatch", mismatch(other, kueue), _switch())
    elif stopped and not survey.running_mode:
        # Without a Lease, only the AppWrappers show which mode the running operator chose.
        yield error("ModeMismatch", stopped.message(QUOTA_RESERVED), _switch())


def _switch(mode: Mode | None = None) -> str:
    """Return the command for `mode`, or else for the one that stops no running AppWrapper."""
    return f"kubectl appwrapper mode {mode or Mode.EXTERNAL}"


def rights(survey: Survey) -> Iterator[Problem]:
    if not survey.kueue_lacks:
        return
    namespace, role = survey.kueue_place.namespace, "appwrapper-kueue-extra"
    account = f"{namespace}:{kueue_account(survey.deployments, namespace)}"
    verbs = ",".join(way_in(survey.mode or DEFAULT_MODE).kueue_verbs)
    rule = f"--verb={verbs}", f"--resource={WRAPPER_CRD}"
    binding = f"--clusterrole={role}", f"--serviceaccount={account}"
    yield error(
        "KueueRBAC",
        f"Kueue, as {account}, may not {some(survey.kueue_lacks)}",
        kubectl("", "create", "clusterrole", role, *rule),
        kubectl("", "create", "clusterrolebinding", role, *binding),
    )


def multikueue(survey: Survey) -> Iterator[Problem]:
    if not survey.workers:
        return
    kueue = survey.kueue
    if kueue and EXTERNAL_FRAMEWORK in kueue.external_frameworks and not kueue.dispatches_external:
        fix = f"add {{name: {EXTERNAL_FRAMEWORK}}} to multiKueue.externalFrameworks"
        edit = edit_kueue_config(survey)
        yield error("MultiKueueIgnoresUs", f"Kueue dispatches no AppWrapper: {fix}", edit)
    if not survey.kueue_copies_status:
        problem = "Kueue may not patch appwrappers/status, so no worker's status comes back"
        yield error("MultiKueueRBAC", problem, INSTALL)
    for name, (secret, flaw) in survey.unreadable_workers.items():
        place = survey.kueue_place.namespace
        fix = f"put one with a token for it into Secret {place}/{secret}, under the key kubeconfig"
        why = f"{flaw}: {fix}" if flaw else f"it may not get Secret {place}/{secret}"
        problem = f"the operator cannot read worker {name}, so a job can run twice, because {why}"
        overlay = INSTALL.replace(" | ", " --with multikueue-manager | ")
        yield error("WorkerUnreadable", problem, *(() if flaw else (overlay,)))
    for worker in survey.workers:
        if not is_true(worker, "Active"):
            name = worker["metadata"]["name"]
            why = condition_of(worker, "Active").get("message", "")
            describe = kubectl("", "describe", "multikueuecluster", name)
            yield warning("WorkerInactive", f"Kueue cannot use worker {name}: {why}", describe)
