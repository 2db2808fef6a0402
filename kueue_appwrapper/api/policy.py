"""An AppWrapper's settings: its annotations, or the admin's defaults, capped by the limits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.k8s.numbers import lowest

# Seconds that a controller gets at least, to remove pods that it no longer wants.
_SURGE = 30.0
_USUAL_GRACE, _LONGEST_GRACE_UNDER_A_MAXIMUM = 30.0, 600.0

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
    max_time_limit: float | None
    stop_limit: float | None
    """The admin's limit on the time to stop, if there is one."""

    def time_to_stop(self, termination_grace: float) -> float:
        """Return how long a pod with this grace period may take before it is forced out."""
        return max(self.forced_deletion, min(termination_grace, self.longest_stop))

    def is_terminal(self, exit_code: int) -> bool:
        unlisted = bool(self.retryable_codes) and exit_code not in self.retryable_codes
        return exit_code != 0 and (exit_code in self.terminal_codes or unlisted)


def time_limit_of(wrapper: AppWrapper) -> float | None:
    """Return the time limit that applies. Only the status knows what its queue has made of it."""
    return wrapper.status.time_limit_seconds or known.TIME_LIMIT.read(wrapper.metadata.annotations)


def policy_of(
    annotations: Mapping[str, str], config: AppWrapperConfig, max_time_limit: float | None = None
) -> Policy:
    defaults, limits = config.fault_tolerance, config.limits
    stop_limit = limits.termination_grace_period
    if stop_limit is None and max_time_limit:
        # A pod that ignores SIGTERM would otherwise run on for its whole grace period.
        stop_limit = min(max(max_time_limit // 10, _USUAL_GRACE), _LONGEST_GRACE_UNDER_A_MAXIMUM)

    def setting(annotation: known.Annotation[T], default: Default) -> T | Default:
        value = annotation.read(annotations)
        return default if value is None else value

    def period(
        annotation: known.Annotation[float], default: float, cap: float | None = None
    ) -> float:
        seconds = min(max(setting(annotation, default), 0.0), defaults.grace_period_ceiling)
        return seconds if cap is None else min(seconds, cap)

    retries = setting(known.RETRY_LIMIT, defaults.retry_limit)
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
        retry_pause=period(known.RETRY_PAUSE, defaults.reset_pause, limits.retry_pause),
        forced_deletion=period(known.FORCED_DELETION, defaults.deletion_grace_period, stop_limit),
        longest_stop=period(known.FORCED_DELETION, defaults.grace_period_ceiling, stop_limit),
        dead_node_deletion=period(
            known.DEAD_NODE_DELETION, defaults.dead_node_deletion_grace_period
        ),
        failure_hold=period(known.FAILURE_HOLD, 0.0, limits.delete_after_failure),
        success_ttl=ttl if 0 < ttl < defaults.success_ttl_ceiling else defaults.success_ttl_ceiling,
        delete_after_success=lowest(
            setting(known.DELETE_AFTER_SUCCESS, defaults.delete_after_success),
            limits.delete_after_success,
        ),
        delete_after_failure=lowest(
            setting(known.DELETE_AFTER_FAILURE, defaults.delete_after_failure),
            limits.delete_after_failure,
        ),
        retry_limit=retries if limits.retry_limit is None else min(retries, limits.retry_limit),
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
        max_time_limit=max_time_limit,
        stop_limit=stop_limit,
    )
