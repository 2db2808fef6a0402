"""Checks of a MultiKueue manager."""

from collections.abc import Iterator

from kueue_appwrapper.diagnosis.doctor.install import INSTALL
from kueue_appwrapper.diagnosis.doctor.model import Problem, Survey, broken, doubtful
from kueue_appwrapper.diagnosis.wording import kubectl
from kueue_appwrapper.k8s.manifest import condition_of, is_true, text_at
from kueue_appwrapper.workload.kueue import EXTERNAL_FRAMEWORK


def manager(survey: Survey) -> Iterator[Problem]:
    if not survey.workers:
        return
    kueue, place = survey.kueue, survey.kueue_place
    if kueue and EXTERNAL_FRAMEWORK in kueue.external_frameworks and not kueue.dispatches_external:
        fix = f"add {{name: {EXTERNAL_FRAMEWORK}}} to multiKueue.externalFrameworks"
        edit = kubectl(place.namespace, "edit", "configmap", place.config_map)
        yield broken("MultiKueueIgnoresUs", f"Kueue dispatches no AppWrapper: {fix}", edit)
    if not survey.kueue_copies_status:
        problem = "Kueue may not patch appwrappers/status, so no worker's status comes back"
        yield broken("MultiKueueRBAC", problem, INSTALL)
    for worker in survey.workers:
        if not is_true(worker, "Active"):
            name, why = (
                worker["metadata"]["name"],
                text_at(condition_of(worker, "Active"), "message"),
            )
            describe = kubectl("", "describe", "multikueuecluster", name)
            yield doubtful("WorkerInactive", f"Kueue cannot use worker {name}: {why}", describe)
