"""Reconciles one AppWrapper: observe, decide and apply, until nothing is left to do for now."""

import logging
import time

import orjson

from kueue_appwrapper.api.status import JUDGED_PHASES, Status
from kueue_appwrapper.k8s.manifest import Ref
from kueue_appwrapper.k8s.numbers import lowest
from kueue_appwrapper.k8s.writes import Create, Patch, Refusal, Write
from kueue_appwrapper.kube.errors import ApiError, NotLeaderError
from kueue_appwrapper.kube.events import Events
from kueue_appwrapper.kube.workqueue import Key
from kueue_appwrapper.lifecycle.announcements import announcements, expiry
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.model import Decision, Observed
from kueue_appwrapper.lifecycle.standard import cause_of_phase
from kueue_appwrapper.operator.wrappers.caches import Caches
from kueue_appwrapper.operator.wrappers.metrics import Gauges, count_attempt, count_change
from kueue_appwrapper.operator.wrappers.observer import Failures, Observer, UnreadableError
from kueue_appwrapper.operator.wrappers.writer import Writer

log = logging.getLogger(__name__)

# After this many steps the key is requeued, so that other AppWrappers are not starved.
_MAX_STEPS = 12
# Seconds for which API errors may keep a reconcile from its end before they count as a fault.
_SECONDS_TO_FAULT = 10.0


class Reconciler:
    def __init__(
        self, caches: Caches, observer: Observer, writer: Writer, events: Events, gauges: Gauges
    ) -> None:
        self._caches, self._observer, self._writer = caches, observer, writer
        self._events, self._gauges = events, gauges
        self._unstored_since: dict[Key, float] = {}
        self._failing_since: dict[Key, float] = {}

    async def reconcile(self, key: Key, name: str, live: bool) -> float | None:
        """Return when to reconcile again. With `live`, the first step uses a live read."""
        errors: dict[Ref, ApiError] = {}
        try:
            wake_at = await self._steps(key, name, live, errors)
        except Exception as problem:
            if self._is_lasting(key, problem):
                await self._steps(key, name, True, errors, describe(problem))
            raise
        self._failing_since.pop(key, None)
        for error in errors.values():
            # Raising has the write tried again, with a back-off that may outlast our own deadline.
            if wake_at is not None:
                self._caches.enqueue(key, wake_at - time.time())
            raise error
        return wake_at

    def forget(self, key: Key) -> None:
        self._unstored_since.pop(key, None)
        self._failing_since.pop(key, None)
        self._observer.forget(key)
        self._gauges.note(key, None)

    def _is_lasting(self, key: Key, problem: Exception) -> bool:
        if not isinstance(problem, ApiError):
            return not isinstance(problem, NotLeaderError)
        since = self._failing_since.setdefault(key, time.time())
        return problem.too_large or (
            not problem.conflict and time.time() - since >= _SECONDS_TO_FAULT
        )

    async def _steps(
        self, key: Key, name: str, live: bool, errors: dict[Ref, ApiError], fault: str = ""
    ) -> float | None:
        failures = Failures({}, {}, fault)
        sent: set[object] = set()
        refreshed = False
        for _ in range(_MAX_STEPS):
            observed = await self._observer.observe(key, name, live, failures)
            if observed is None:
                self.forget(key)
                return None
            decision = decide(observed)
            peers, takes_slot = self._caches.peers, observed.gate.takes_slot
            if peers.expects(observed.wrapper) and not (takes_slot or observed.workloads or live):
                live = True  # A create that seemed to fail may have made its Workload.
                continue
            peers.expect(observed.wrapper, takes_slot)
            store_at = self._store_at(key, observed, decision)
            due = store_at is not None and store_at <= observed.now
            # Do not repeat a write in the same reconcile, even if it had no visible effect.
            writes = [write for write in decision.writes if _identity(write) not in sent]
            if (due or writes) and decision.confirm and not live:
                live = True
                continue
            if decision.refresh and not (live or refreshed):
                await self._observer.refresh(key, observed)
                refreshed = True
                continue
            live = False
            if due and await self._store(key, observed, decision.status):
                continue
            if not writes:
                self._gauges.note(key, observed)
                return lowest(decision.wake_at, None if due else store_at)
            outcome = await self._writer.perform(key[0], writes)
            failures.refusals.update(outcome.refusals)
            for ref, error in outcome.errors.items():
                # The cache may have been wrong about the object.
                errors[ref], live = error, True
                failures.failed_writes[ref] = Refusal(error.message, error.transient)
            if _ends_an_attempt_unrecorded(observed, writes):
                count_attempt(observed, "Deleted")
            for announcement in expiry(observed.wrapper, writes):
                self._events.post(key[0], observed.wrapper.ref, announcement)
            if not outcome.refusals:
                sent.update(map(_identity, writes))
        return time.time()

    def _store_at(self, key: Key, observed: Observed, decision: Decision) -> float | None:
        if decision.status == observed.status:
            self._unstored_since.pop(key, None)
            return None
        since = self._unstored_since.setdefault(key, observed.now)
        return since + decision.status_write_delay

    async def _store(self, key: Key, observed: Observed, status: Status) -> bool:
        wrapper = observed.wrapper
        try:
            await self._writer.store_status(wrapper, status)
        except ApiError as error:
            # An AppWrapper that is too large for a status update must still be deletable.
            if error.too_large and wrapper.metadata.deletion_timestamp:
                return False
            raise
        del self._unstored_since[key]
        if status.phase not in JUDGED_PHASES:
            self._caches.departures.forget(key)
        count_change(observed, status)
        for announcement in announcements(observed.status, status):
            self._events.post(key[0], wrapper.ref, announcement)
        if status.phase != observed.status.phase:
            # The message is left out, because it may quote a container or a template.
            about = {"wrapper": f"{key[0]}/{wrapper.name}", "reason": cause_of_phase(status).reason}
            log.info("now %s", status.phase, extra=about)
        return True


def describe(problem: Exception) -> str:
    """Say what went wrong, without an exception's own text, which may quote a Secret."""
    if isinstance(problem, ApiError):
        return f"the API server refuses a request of the operator: {problem}"
    if isinstance(problem, UnreadableError):
        return str(problem)
    return f"the operator raised {type(problem).__name__}: please report this"


def _ends_an_attempt_unrecorded(observed: Observed, writes: list[Write]) -> bool:
    """Whether these writes let a deleted AppWrapper go before its attempt's end is stored."""
    attempts, wrapper = observed.status.attempts, observed.wrapper
    unended = attempts and not attempts[-1].ended_at and wrapper.metadata.deletion_timestamp
    return bool(unended) and any(write.ref == wrapper.ref for write in writes)


def _identity(write: Write) -> object:
    if isinstance(write, Patch):
        return write.ref, orjson.dumps(write.patch)
    return (Create, write.ref) if isinstance(write, Create) else write
