"""Ends an AppWrapper whose `submit` died before it had stored the code and lifted the hold."""

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.annotations import UPLOADING
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.k8s.times import deadline, parse_time
from kueue_appwrapper.lifecycle.model import Observed

ABANDONED = Cause(
    reasons.UPLOAD_ABANDONED,
    "`submit` stopped before it had stored the code or secrets: `cancel` it, and submit it again",
)


def upload_due(observed: Observed) -> float | None:
    """Return when to give up. A live client keeps raising the age, so its clock does not matter."""
    own = observed.wrapper.metadata
    age = UPLOADING.read(own.annotations)
    if age is None or observed.status.attempts:
        return None
    return deadline(parse_time(own.creation_timestamp) or observed.now, age)
