"""Says how much time an AppWrapper has."""

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.policy import time_limit_of
from kueue_appwrapper.diagnosis.wording import span
from kueue_appwrapper.k8s.times import format_duration


def time_limit_in_words(wrapper: AppWrapper, now: float) -> str:
    if not (limit := time_limit_of(wrapper)):
        return ""
    used, most = wrapper.status.seconds_run_by(now), wrapper.status.max_time_limit_seconds
    words = f"Its time limit is {format_duration(limit)}"
    words += f", of which it has used {span(min(used, limit))}." if used else "."
    return f"{words} Its queue allows {format_duration(most)}." if most else words
