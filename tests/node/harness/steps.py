"""Waits that are long enough for an emulated node. Each takes a tenant."""

from functools import partial

from tests.builders import WRAPPER_LABEL
from tests.e2e.harness import condition, waiting

TIMEOUT = 420
SLOW_TIMEOUT = 1500
"""For the import of the image and the start of Python, which take minutes on a busy machine."""

wait_for = partial(waiting.wait_for, timeout=TIMEOUT)


def until(tenant, name, check, what):
    """The wrapper, once `check` holds for it."""
    __tracebackhide__ = True
    return wait_for(lambda: check(found := tenant.get("aw", name)) and found, f"{name}: {what}")


def in_phase(tenant, name, *phases):
    __tracebackhide__ = True
    return until(tenant, name, lambda w: w["status"]["phase"] in phases, " or ".join(phases))


def ended(tenant, name):
    """The wrapper's status, once it has succeeded or failed."""
    __tracebackhide__ = True
    return in_phase(tenant, name, "Succeeded", "Failed")["status"]


def message(wrapper, kind):
    return condition(wrapper, kind).get("message", "")


def pods(tenant, name):
    return tenant.list("pods", labels=f"{WRAPPER_LABEL}={name}")


def running_pod(tenant, name):
    """The wrapper's only pod, once it runs."""
    __tracebackhide__ = True

    def check():
        found = pods(tenant, name)
        return [pod["status"]["phase"] for pod in found] == ["Running"] and found[0]

    return wait_for(check, f"one running pod of {name}")
