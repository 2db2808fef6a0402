"""Wait for a state, and on time-out report the state that was found instead."""

import threading
import time

import yaml

from kueue_appwrapper.kube.errors import ApiError

# Generous, because passing tests never wait it out, and parallel ones share few cores.
TIMEOUT = 60

_waiting = threading.local()


def wait_for(check, what="", *, timeout=TIMEOUT):
    """Call `check` until its result is truthy, and return that.

    A 404, a 409, a missing key or index, and a failed assert mean "not yet". On time-out, the
    failure shows what a tenant's client read during the last call.
    """
    __tracebackhide__ = True
    deadline, pause = time.monotonic() + timeout, 0.05
    while True:
        _waiting.reads = reads = []
        try:
            if outcome := check():
                return outcome
        except (LookupError, AssertionError) as error:
            outcome = error
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            outcome = error
        finally:
            _waiting.reads = None
        if time.monotonic() > deadline:
            state = yaml.safe_dump_all(map(_brief, reads[-5:]), sort_keys=False)[:12000]
            raise AssertionError(
                f"waited {timeout} s for {what or 'a condition'}; the last try gave {outcome!r}"
                + (f" after reading:\n{state}" if reads else "")
            )
        time.sleep(pause)
        pause = min(pause * 1.6, 0.25)


def note_read(found):
    """Keep a reply for the report of the `wait_for` in progress, if there is one."""
    if getattr(_waiting, "reads", None) is not None:
        _waiting.reads.append(found)


def condition(obj, kind):
    """The object's condition of this type, or `{}`."""
    conditions = obj.get("status", {}).get("conditions") or []
    return next((c for c in conditions if c["type"] == kind), {})


def _brief(found):
    if "items" in found:
        return {found["kind"]: [_brief(item) for item in found["items"]]}
    wanted = ("name", "deletionTimestamp", "finalizers")
    metadata = {key: value for key, value in found.get("metadata", {}).items() if key in wanted}
    return {**metadata, "status": found.get("status")}
