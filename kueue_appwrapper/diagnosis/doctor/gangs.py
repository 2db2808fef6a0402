"""Checks of gang schedulers: those that are asked for, and the one that `auto` would take."""

from collections.abc import Iterator

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.diagnosis.doctor.install import edit_operator_config
from kueue_appwrapper.diagnosis.doctor.model import Problem, Survey, error, warning
from kueue_appwrapper.diagnosis.doctor.wrappers import key_of, unfinished
from kueue_appwrapper.diagnosis.wording import kubectl, some
from kueue_appwrapper.podgroup import AUTO, SCHEDULERS, by_preference, overrules_the_admin


def _asking_for(survey: Survey, choice: str) -> list[tuple[str, str, str]]:
    return [
        (w.metadata.namespace, w.name, key_of(w))
        for w in unfinished(survey)
        if known.POD_GROUP.read(w.metadata.annotations) == choice
    ]


def missing(survey: Survey) -> Iterator[Problem]:
    for name, scheduler in SCHEDULERS.items():
        if name in survey.gang_schedulers:
            continue
        absent = f"the cluster has no {scheduler.kind} in {scheduler.api_version} for {name}"
        if survey.config.appwrapper.pod_group.default == name:
            fix = f"{scheduler.how_to_get}, or change appwrapper.podGroup.default"
            edit = edit_operator_config(survey)
            yield error("GangCRDMissing", f"{absent}, which is the default: {fix}", edit)
        if asking := _asking_for(survey, name):
            problem = f"{absent}, which is asked for by {some(key for *_, key in asking)}"
            deletes = (kubectl(each[0], "delete", "appwrapper", each[1]) for each in asking[:5])
            fix = f"{scheduler.how_to_get}, or submit them again with podGroup {AUTO}"
            yield error("GangCRDMissing", f"{problem}: {fix}", *deletes)


def automatic(survey: Survey) -> Iterator[Problem]:
    config = survey.config.appwrapper
    found = {
        name: problem or overrules_the_admin(SCHEDULERS[name], config)
        for name, problem in survey.gang_schedulers.items()
    }
    names = [scheduler.name for scheduler in by_preference(config.pod_group)]
    unusable = [found[name] for name in names if found.get(name)]
    if usable := [name for name in names if found.get(name) == ""]:
        others = f", or {' or '.join(usable[1:])} where that cannot be used" if usable[1:] else ""
        taken = f"podGroup {AUTO} takes {usable[0]}{others}"
        yield Problem("ok", "", "; ".join((taken, *unusable)), [])
        return
    built_in = next(s.how_to_get for s in SCHEDULERS.values() if not s.image)
    add_ons = ", ".join(s.name for s in SCHEDULERS.values() if s.image)
    facts = "; ".join((f"there is none, so podGroup {AUTO} makes no gang", *unusable))
    message = f"{facts}. To have one: {built_in}. Or install one of {add_ons}"
    wanted = config.pod_group.default == AUTO or _asking_for(survey, AUTO)
    yield warning("NoGangScheduler", message) if wanted else Problem("ok", "", message, [])
