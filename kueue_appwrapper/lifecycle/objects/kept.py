"""`keepProgress`: what has finished stays finished through an eviction or a disruption.

A finished component keeps its verdict, indexed pods their finished indexes, and a Job its object.
A Job's completions are also stored, for a new Job to take over if this one cannot go on.
"""

from kueue_appwrapper.api.status import JUDGED_PHASES, ComponentStatus, Status
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.model import Observed


def keep_progress(observed: Observed, status: Status) -> Status:
    """Mark what the next attempt will take over. Call it as an attempt ends through no failure."""
    if status.phase not in JUDGED_PHASES or not observed.plan.components:
        return status
    if observed.spec_changed:
        return drop_progress(status)
    for state in observed.states(status):
        driver, keeps = driver_of(state), state.plan.keeps_progress(observed.policy.keep_progress)
        entry = driver.kept() if keeps and driver.has_progress() else state.stored.but(kept=None)
        status = status.with_component(state.plan.index, entry)
    return status


def drop_progress(status: Status) -> Status:
    return status.but(component_status=[c.but(kept=None) for c in status.component_status])


def taken_over(fresh: ComponentStatus, old: ComponentStatus) -> ComponentStatus:
    """Return the entry for a new attempt, with what the last one has left to it."""
    fresh = fresh.but(stage_wait_seconds=old.stage_wait_seconds)
    if not old.kept:
        return fresh
    members = old.members and old.members.but(replaced={})
    verdict = old.verdict if old.verdict and old.verdict.succeeded else None
    return fresh.but(
        kept=True, uid=old.uid, verdict=verdict, members=members, baseline=old.baseline
    )
