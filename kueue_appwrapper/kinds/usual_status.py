"""Reads the status of a kind that we do not know, by the fields and words that most kinds use."""

from kueue_appwrapper.api import foreign
from kueue_appwrapper.api.status import Verdict
from kueue_appwrapper.k8s.manifest import Manifest, dig, maps_at, text_at
from kueue_appwrapper.kinds.fields import verdict_of


def is_silent(live: Manifest) -> bool:
    """Whether it has no phase, and no condition that is about its progress, true or not."""
    types = (text_at(each, "type") for each in maps_at(live, "status", "conditions"))
    has_phase = any(text_at(live, "status", *field) for field in foreign.PHASE_FIELDS)
    return not (has_phase or any(map(foreign.meaning_of_condition, types)))


def says_it_runs(live: Manifest) -> bool:
    return _outcome(live)[0] == foreign.RUNS


def usual_verdict(live: Manifest) -> Verdict | None:
    outcome, words = _outcome(live)
    ended = outcome in (foreign.SUCCEEDS, foreign.FAILS)
    return verdict_of(outcome == foreign.SUCCEEDS, *words) if ended else None


def _outcome(live: Manifest) -> tuple[str, tuple[str, ...]]:
    """Return what the status says, and in which words. A phase goes before the conditions.

    Among phases, running goes before a failure, and that before a success. Conditions often stay
    true once they are set, so there running wins only if it is the latest.
    """
    phases = {text_at(live, "status", *field): field for field in foreign.PHASE_FIELDS}
    for outcome in (foreign.RUNS, foreign.FAILS, foreign.SUCCEEDS):
        for word, field in phases.items():
            if foreign.meaning_of_phase(word) == outcome:
                said = f"status.{'.'.join(field)} is {word}"
                return outcome, (said, text_at(live, "status", "message"))
    over = bool(dig(live, "status", "completionTime"))
    found = {_meaning(each, over): each for each in maps_at(live, "status", "conditions")}
    runs_since = text_at(found.get(foreign.RUNS), "lastTransitionTime")
    for outcome in (foreign.FAILS, foreign.SUCCEEDS):
        each = found.get(outcome)
        if each and (text_at(each, "lastTransitionTime") or runs_since) >= runs_since:
            said = f"condition {text_at(each, 'type')} is {each.get('status')}"
            return outcome, (said, text_at(each, "reason"), text_at(each, "message"))
    return foreign.RUNS if foreign.RUNS in found else "", ()


def _meaning(condition: Manifest, over: bool) -> str:
    meaning = foreign.meaning_of_condition(text_at(condition, "type"))
    value, reason = str(condition.get("status")), text_at(condition, "reason")
    if meaning != foreign.SUCCEEDS:
        return meaning if value == "True" else ""
    # Some kinds have one condition for every outcome, and tell which by its value or its reason.
    if foreign.meaning_of_phase(reason) == foreign.FAILS or (value == "False" and over):
        return foreign.FAILS
    if value == "True":
        return meaning
    return foreign.RUNS if foreign.meaning_of_phase(reason) == foreign.RUNS else ""
