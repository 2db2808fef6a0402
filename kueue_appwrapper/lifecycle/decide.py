"""The one entry point: what to do next for a wrapper."""

from collections.abc import Callable

from kueue_appwrapper.api.status import Phase
from kueue_appwrapper.lifecycle.model import Decision, Observed
from kueue_appwrapper.lifecycle.phases.ended import failed, succeeded, terminating
from kueue_appwrapper.lifecycle.phases.resuming import resetting, resuming
from kueue_appwrapper.lifecycle.phases.running import running
from kueue_appwrapper.lifecycle.phases.suspended import suspended, suspending
from kueue_appwrapper.lifecycle.protocol import with_workload_writes

_PHASES: dict[str, Callable[[Observed], Decision]] = {
    "": suspended,
    Phase.SUSPENDED: suspended,
    Phase.RESUMING: resuming,
    Phase.RUNNING: running,
    Phase.RESETTING: resetting,
    Phase.SUCCEEDED: succeeded,
    Phase.FAILED: failed,
}


def decide(seen: Observed) -> Decision:
    if seen.wrapper.metadata.deletion_timestamp:
        return terminating(seen)
    # From a phase that we do not know, removing everything is the safe way on.
    return with_workload_writes(seen, _PHASES.get(seen.status.phase, suspending)(seen))
