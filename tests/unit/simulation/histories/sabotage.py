"""Ways to break the operator, each with the rules that must notice.

Each recipe keeps to the steps that matter, so that a few histories are enough.
"""

from dataclasses import replace
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s import pods
from kueue_appwrapper.lifecycle import attribution, elastic, relations, transitions
from kueue_appwrapper.lifecycle.dependencies import Dependency
from kueue_appwrapper.lifecycle.drivers import Driver
from kueue_appwrapper.lifecycle.drivers.counted import Opaque
from kueue_appwrapper.lifecycle.health import ceiling, time_limit
from kueue_appwrapper.lifecycle.phases import rerun, running
from kueue_appwrapper.operator.wrappers import peers
from kueue_appwrapper.operator.wrappers.hidden_pods import HiddenPods
from kueue_appwrapper.operator.wrappers.observer import Observer
from kueue_appwrapper.plan.model import PlannedComponent
from kueue_appwrapper.validation import workloads
from kueue_appwrapper.validation.exchange import Answer
from kueue_appwrapper.workload import writes
from kueue_appwrapper.workload.ways import builtin, queued
from kueue_appwrapper.workload.ways.elastic import ExternalElastic
from tests.unit.simulation.histories import cluster, endings, faults, users
from tests.unit.simulation.histories.history import Recipe


class Sabotage(NamedTuple):
    changes: list
    """Each is an owner, the name of its attribute, and a function from the old value to the new."""
    rules: tuple
    recipe: Recipe
    first: int = 0
    """The history to try first, where many before it notice nothing."""


def _of(owner, name, spoil, rules, *steps, **recipe):
    changes = [(each, name, spoil) for each in (owner if isinstance(owner, list) else [owner])]
    recipe = {"opening": (users.submit,)} | recipe
    return Sabotage(changes, tuple(rules.split("|")), Recipe(steps=steps, **recipe))


def _resizing(owner, name, spoil, rules, first=0):
    steps = (users.scale, users.scale, users.scale, cluster.preempt, cluster.pod_fails)
    opening = (users.submit, endings.all_is_calm, users.scale, endings.all_is_calm)
    made = _of(owner, name, spoil, rules, *steps, opening=opening, kinds=("elastic job",))
    return made._replace(first=first)


def _always(result):
    return lambda original: lambda *arguments: result


def _at_least(count):
    return lambda allocations: (
        lambda driver: {
            place: replace(each, given_back=max(each.given_back, count))
            for place, each in allocations(driver).items()
        }
    )


def _without_message(fail):
    return lambda observed, status, cause: fail(observed, status, cause._replace(message=""))


def _at_once(succeeding):
    return lambda observed, status, states: running.finishing(observed, status)


def _no_hidden_pods(original):
    return mock.AsyncMock(return_value=[])


def _overlooking(*annotations):
    return lambda reasons: tuple(each for each in reasons if each not in annotations)


def _with_no_finalizer(_):
    return SimpleNamespace(**vars(keys) | {"WRAPPER_FINALIZER": keys.WORKLOAD_FINALIZER})


def _unchanged(original):
    return lambda *arguments: arguments[-1]


def _once_only(needs_of):
    """Dependencies that were met before the first attempt stay met for every rerun."""
    return lambda wrapper: {} if wrapper.status.attempts else needs_of(wrapper)


def _by_the_first_limit(move):
    def move_by_it(array, *arguments):
        first = next(iter(array.elements.values()), None)
        array.limits = {first.array_limit} - {None} if first else set()
        return move(array, *arguments)

    return move_by_it


def _from_creation(spans):
    def started(pod):
        return replace(pod, started_at=pod.created_at)

    return lambda pods, judged_at: spans(list(map(started, pods)), judged_at)


def _with_no_runs(lifetime):
    return SimpleNamespace(ATTEMPT=lifetime.ATTEMPT, RUN=lifetime.ATTEMPT)


def _with_no_verdict_finalizer(render):
    def rendered(driver, observed):
        manifest = render(driver, observed)
        manifest["metadata"].pop("finalizers", None)
        return manifest

    return rendered


_JOBS = ("job", "indexed job")
_PIPELINE = (users.submit, users.submit_follower)

SABOTAGE = {
    "counting a drained pod that exits with 0 as finished": _of(
        *(Driver, "miscounted", lambda _: [], "evidence"),
        *(cluster.drain, faults.outage),
        kinds=_JOBS,
    ),
    "letting a drain erase the end that it follows": _of(
        *(pods, "_ended_by_itself", _always(False), "erased|once|kept"),
        cluster.drain_follows_an_end,
    ),
    "losing a preempted Job's completions": _of(
        *(PlannedComponent, "keeps_progress", lambda _: lambda plan, asked: bool(asked), "kept"),
        *(cluster.pod_succeeds, cluster.preempt),
        kinds=_JOBS,
    ),
    "letting a preemption erase a terminal exit code": _of(
        *(running, "unless_it_failed", _unchanged, "erased"),
        *(cluster.pod_fails, cluster.preempt),
        kinds=_JOBS,
    ),
    "failing a Job that succeeded and was deleted during an outage": _of(
        *(Driver, "render", _with_no_verdict_finalizer, "erased|healthy"),
        *(faults.outage, users.delete_component),
        kinds=_JOBS,
    ),
    "creating a component again that was deleted before it was recorded": _of(
        *(Driver, "render", _with_no_verdict_finalizer, "once"),
        *(users.delete_new_component, users.rerun),
        kinds=_JOBS,
    ),
    "rerunning without waiting for dependencies": _of(
        *([peers, relations], "needs_of", _once_only, "order"),
        users.rerun,
        opening=_PIPELINE,
    ),
    "forgetting a dependency that is deleted as it ends": _of(
        *(Dependency, "keeps", _always(False), "met"),
        *(faults.outage, users.clean_up, users.cancel),
        opening=_PIPELINE,
    ),
    "waking an array by its first element's limit": _of(
        *(peers._Array, "move", _by_the_first_limit, "moving"),
        *(users.edit_limit, cluster.pod_succeeds),
        opening=(users.submit_array,),
    ),
    "counting the wait for a node against the time limit": _of(
        *(time_limit, "_spans", _from_creation, "time limit"),
        cluster.nodes_are_full,
        settings={"timeLimit": "60s"},
    ),
    "passing a run's retries on to its rerun": _of(
        *(
            rerun,
            "Lifetime",
            _with_no_runs,
            "inherit",
        ),
        *(cluster.pod_fails, users.rerun),
    ),
    "reclaiming a running pod": _of(Driver, "allocations", _at_least(1), "quota"),
    "reclaiming too much": _of(Driver, "allocations", _at_least(9), "reclaim"),
    "early success": _of(running, "succeeding", _at_once, "evidence"),
    "failing with no message": _of(
        transitions, "fail", _without_message, "explanation", cluster.pod_fails
    ),
    "keeping a finalizer": _of(writes, "drop_finalizers", _always([]), "leftovers"),
    "never finishing a Workload": _of(queued, "ENDED_PHASES", lambda _: (), "idle quota"),
    "never forgetting an AppWrapper": _of(Observer, "forget", _always(None), "memory"),
    "reclaiming between two stages": _of(
        Opaque, "_is_over", _always(True), "quota", cluster.stage_ends, kinds=("staged",)
    ),
    "disowning orphaned pods": _of(
        *(attribution, "_labelled_component", _always(None), "quota|leftovers"),
        users.orphan_pods,
    ),
    "taking a lost label for a deletion": _of(
        *(HiddenPods, "read", _no_hidden_pods, "quota|healthy|idle quota"),
        *(users.edit_labels, users.edit_labels, cluster.preempt),
        kinds=("pod", "indexed pods"),
    ),
    "tolerating a resize": _of(ceiling, "excess_of", _always(None), "ceiling", users.resize),
    "lifting every gate at once": _resizing(
        elastic._Demand, "admissible", lambda _: property(lambda demand: demand.gated), "quota"
    ),
    "lifting no gate": _resizing(elastic._Demand, "admissible", lambda _: [], "growth"),
    "shrinking before the pods have gone": _resizing(
        elastic._Demand, "needed", lambda _: property(lambda demand: demand.wanted), "quota", 17
    ),
    "never shrinking": _resizing(elastic._Demand, "needed", lambda _: 8, "shrinking"),
    "forgetting a size": _resizing(elastic, "_with_sizes", lambda _: lambda o, s, d: s, "size", 9),
    "letting a slice outlive the one that it replaces": _resizing(
        ExternalElastic, "_may_grow", lambda _: True, "slices", 21
    ),
    "not holding back a follower on a stock Kueue": _of(
        *(workloads, "_REASONS_TO_WAIT", _overlooking(known.AFTER, known.AFTER_ANY), "order"),
        users.submit_follower,
        mode="builtin",
    ),
    "not holding back an element on a stock Kueue": _of(
        *(workloads, "_REASONS_TO_WAIT", _overlooking(known.ARRAY_LIMIT), "array"),
        users.submit_array,
        mode="builtin",
    ),
    "relying on a stock Kueue's finalizer": _of(
        *([workloads, builtin, writes], "keys", _with_no_finalizer, "quota"),
        users.delete_workload,
        mode="builtin",
    ),
    "letting a stock Kueue release quota with its reclaimed counts": _of(
        *(workloads, "clear_reclaimed", _always(Answer()), "reclaim"),
        *(cluster.pod_succeeds, cluster.preempt),
        mode="builtin",
    ),
}
