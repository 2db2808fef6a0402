"""The state of an AppWrapper or an array, as Python callers get it."""

import time
from dataclasses import dataclass, replace

from kueue_appwrapper.api.status import Phase
from kueue_appwrapper.client.members import DELETED
from kueue_appwrapper.client.targets import Target
from kueue_appwrapper.client.waiting import is_over
from kueue_appwrapper.diagnosis.arrays import Tally

DEPARTURES = {DELETED: "It was deleted.", "Unselected": "It no longer matches the selector."}


@dataclass(init=False, unsafe_hash=True)
class Status:
    """The state of an AppWrapper, or of an array or a selection as a whole."""

    name: str
    namespace: str
    phase: str
    ended: bool
    succeeded: bool
    reason: str
    """The code that `explain` gives. For an array, that of an element that has not succeeded."""
    message: str
    size: int
    """How many elements an array has. 1 for an AppWrapper."""
    done: int
    failed: int

    def __init__(self, target: Target, departed: str = "") -> None:
        # The diagnoses are slow to import, and `submit` and `logs` need none.
        from kueue_appwrapper.diagnosis.explain.model import Diagnosis, ExplainSnapshot
        from kueue_appwrapper.diagnosis.summary import summarize

        # These three are what the commands print from, and are not public.
        self.target = target
        snapshot = ExplainSnapshot(target.representative, time.time(), wants_advice=False)
        self.summary = summarize(snapshot)
        if target.representative.status.phase == DELETED:
            departed = DELETED
        elif target.representative.awaits_rerun:
            self.summary = replace(self.summary, phase=Phase.SUSPENDED)
        if departed:
            gone = Diagnosis(departed, DEPARTURES[departed])
            self.summary = replace(
                self.summary, phase=departed, held={}, unqueued={}, diagnosis=gone
            )
        tally = Tally.of(target.wrappers, whole=target.is_array)
        deleted = sum(wrapper.status.phase == DELETED for wrapper in target.wrappers)
        self.tally = tally = tally._replace(missing=tally.missing + deleted)
        diagnosis = self.summary.diagnosis
        message = " ".join(filter(None, (diagnosis.cause, diagnosis.detail)))
        self.name, self.namespace = target.name, target.namespace
        self.phase = str(tally.phase if target.selector else self.summary.phase)
        self.ended = all(map(is_over, target.wrappers))
        self.succeeded = tally.phase == Phase.SUCCEEDED
        self.reason, self.message = diagnosis.code, str(tally) if target.selector else message
        self.size, self.done, self.failed = tally.size, tally.done, tally.failed

    @property
    def progress(self) -> str:
        """The line that `wait` prints meanwhile. It is not public."""
        cause = f"{self.phase or 'New'}: {self.summary.diagnosis.cause}"
        return self.message if self.target.selector else cause
