"""A Workload's own `waitForPodsReady`, which a user sets in an annotation of Kueue's."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import orjson

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.findings import Finding, policy_error, warning
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.times import format_duration
from kueue_appwrapper.workload.capabilities import Feature
from kueue_appwrapper.workload.kueue import KueueSettings

_FIELD = f"metadata.annotations[{keys.WAIT_FOR_PODS_READY}]"
_LEAST = {"timeoutSeconds": 1, "recoveryTimeoutSeconds": 0}


def _timeouts(annotations: Mapping[str, str]) -> Manifest | None:
    """Return the annotation's timeouts, or None if it is absent or malformed."""
    with suppress(ValueError, KeyError, AttributeError):
        given: Manifest = orjson.loads(annotations[keys.WAIT_FOR_PODS_READY])
        valid = all(
            type(seconds) is int and seconds >= _LEAST[key] for key, seconds in given.items()
        )
        return given if valid and "timeoutSeconds" in given else None
    return None


def pods_ready_timeout(annotations: Mapping[str, str], kueue: KueueSettings) -> float | None:
    """Return how long Kueue waits for this AppWrapper's pods to be ready."""
    own = _timeouts(annotations) if kueue.has(Feature.OWN_PODS_READY_TIMEOUT) else None
    waits = not kueue.has(Feature.NO_PODS_READY_TIMEOUT)
    return float(own["timeoutSeconds"]) if own and waits else kueue.pods_ready_timeout


def check_own_timeouts(annotations: Mapping[str, str], kueue: KueueSettings) -> Iterator[Finding]:
    """Refuse what Kueue's webhook refuses for a bare Job. In external mode it is not asked."""
    if not annotations.get(keys.WAIT_FOR_PODS_READY):
        return
    longest = kueue.config.longest_own_timeout
    if not kueue.has(Feature.OWN_PODS_READY_TIMEOUT):
        yield warning(_FIELD, f"Kueue ignores it, as {Feature.OWN_PODS_READY_TIMEOUT} is not on")
    elif (own := _timeouts(annotations)) is None:
        example = '{"timeoutSeconds": 600, "recoveryTimeoutSeconds": 60}'
        yield policy_error(_FIELD, f"expected JSON with whole seconds, such as {example}")
    elif longest and max(own.values()) > longest:
        problem = f"Kueue's maxTimeoutOnWorkload allows at most {format_duration(longest)}"
        yield policy_error(_FIELD, problem)
