"""Whether an AppWrapper may start, and whether it may keep running."""

from kueue_appwrapper.api import annotations, reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import QUOTA_RESERVED
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.lifecycle.health.devices import reason_to_charge_anew
from kueue_appwrapper.lifecycle.model import Observed
from kueue_appwrapper.plan.references import ref_in
from kueue_appwrapper.workload.protocol import NOT_YET_CONSIDERED

_HELD = Cause(reasons.HELD, f"annotation {annotations.HOLD.key} is true")
EDITED = Cause(reasons.SPEC_CHANGED, "its components were edited")


def reason_to_stop(observed: Observed) -> Cause | None:
    if observed.spec_changed:
        return EDITED
    if key := observed.lookups.edited_template:
        return Cause(reasons.SPEC_CHANGED, f"{ref_in(key)} was edited after it was charged")
    if observed.policy.hold:
        return _HELD
    return observed.queueing.reason_to_stop() or reason_to_charge_anew(observed)


def reason_to_wait(observed: Observed) -> Cause | None:
    queueing = observed.queueing
    if queueing.paused:
        return queueing.paused
    if observed.policy.hold:
        # The CLI takes the reason Held to mean that Kueue can no longer admit the Workload.
        return _HELD if queueing.has_left_the_queue else Cause(reasons.SUSPENDED, _HELD.message)
    return (
        observed.spec_obstacle
        or observed.gate.reason_to_wait
        or _backing_off(observed)
        or (NOT_YET_CONSIDERED if observed.template_writes else None)
        or queueing.reason_to_wait()
    )


def _backing_off(observed: Observed) -> Cause | None:
    if (until := observed.backs_off_until) is None:
        return None
    if observed.status.reason(QUOTA_RESERVED) == reasons.RETRY_PAUSE:
        outlook = f"it gave its quota back for its retry pause, and queues at {format_time(until)}"
        ends = (attempt.message or "" for attempt in observed.status.attempts[-1:])
        return Cause(reasons.RETRY_PAUSE, ": ".join((outlook, *ends)))
    if refusal := observed.lookups.pod_refusal:
        outlook = "it holds no quota and used no retry, and queues again once there is room"
        return Cause(reasons.BACKING_OFF, f"{outlook}: {refusal}")
    why = observed.status.attempts[-1].message
    outlook = f"it gave its quota back and used no retry, and queues again at {format_time(until)}"
    return Cause(reasons.BACKING_OFF, f"{outlook}: {why}")
