"""An AppWrapper's settings: its annotations, or the admin's defaults, capped by the ceilings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api.config import AppWrapperConfig

# Seconds that a controller gets at least, to remove pods that it no longer wants.
_SURGE = 30.0

T = TypeVar("T")
Default = TypeVar("Default")


@dataclass(frozen=True, slots=True)
class Policy:
    admission_grace: float
    warmup_grace: float
    failure_grace: float
    resize_grace: float
    """The failure grace period for extra pods. An annotation can only shorten it."""
    surge_grace: float
    """The same for one step of a rollout."""
    retry_pause: float
    forced_deletion: float
    longest_stop: float
    """The longest that a pod's own termination grace period is honoured."""
    dead_node_deletion: float
    failure_hold: float
    success_ttl: float
    delete_after_success: float | None
    delete_after_failure: float | None
    retry_limit: int
    terminal_codes: frozenset[int]
    retryable_codes: frozenset[int]
    reset_on_pod_failure: bool
    monitor_components: bool
    reclaim: str
    hold: bool
    keep_progress: bool | None
    time_limit: float | None

    def time_to_stop(self, termination_grace: float) -> float:
        """Return how long a pod with this grace period may take before it is forced out."""
        return max(self.forced_deletion, min(termination_grace, self.longest_stop))

    def is_terminal(self, exit_code: int) -> bool:
        unlisted = bool(self.retryable_codes) and exit_code not in self.retryable_codes
        return exit_code != 0 and (exit_code in self.terminal_codes or unlisted)


def policy_of(annotations: Mapping[str, str], config: AppWrapperConfig) -> Policy:
    defaults = config.fault_tolerance

    def setting(annotation: known.Annotation[T], default: Default) -> T | Default:
        value = annotation.read(annotations)
        return default if value is None else value

    def period(annotation: known.Annotation[float], default: float) -> float:
        return min(max(setting(annotation, default), 0.0), defaults.grace_period_ceiling)

    ttl = setting(known.SUCCESS_TTL, 0.0)
    failure_grace = period(known.FAILURE_GRACE, defaults.failure_grace_period)
    warmup_grace = period(known.WARMUP_GRACE, defaults.warmup_grace_period)
    resize_grace = min(failure_grace, defaults.failure_grace_period)
    return Policy(
        admission_grace=period(known.ADMISSION_GRACE, defaults.admission_grace_period),
        warmup_grace=warmup_grace,
        failure_grace=failure_grace,
        resize_grace=resize_grace,
        surge_grace=resize_grace + max(min(warmup_grace, defaults.warmup_grace_period), _SURGE),
        retry_pause=period(known.RETRY_PAUSE, defaults.reset_pause),
        forced_deletion=period(known.FORCED_DELETION, defaults.deletion_grace_period),
        longest_stop=period(known.FORCED_DELETION, defaults.grace_period_ceiling),
        dead_node_deletion=period(
            known.DEAD_NODE_DELETION, defaults.dead_node_deletion_grace_period
        ),
        failure_hold=period(known.FAILURE_HOLD, 0.0),
        success_ttl=ttl if 0 < ttl < defaults.success_ttl_ceiling else defaults.success_ttl_ceiling,
        delete_after_success=setting(known.DELETE_AFTER_SUCCESS, defaults.delete_after_success),
        delete_after_failure=setting(known.DELETE_AFTER_FAILURE, defaults.delete_after_failure),
        retry_limit=setting(known.RETRY_LIMIT, defaults.retry_limit),
        terminal_codes=setting(known.TERMINAL_CODES, frozenset()),
        retryable_codes=setting(known.RETRYABLE_CODES, frozenset()),
        reset_on_pod_failure=(
            setting(known.POD_FAILURE_POLICY, defaults.pod_failure_policy) == "reset"
        ),
        monitor_components=setting(known.MONITOR_COMPONENTS, defaults.monitor_components),
        reclaim=setting(known.RECLAIM, config.reclaim),
        hold=setting(known.HOLD, False),
        keep_progress=known.KEEP_PROGRESS.read(annotations),
        time_limit=setting(known.TIME_LIMIT, None),
    )
