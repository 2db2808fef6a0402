"""Submit and follow jobs from Python. Only the names in `__all__` are public."""

from kueue_appwrapper.client.errors import ClientError, UsageError
from kueue_appwrapper.client.logs import LogLine
from kueue_appwrapper.client.public import Client, Job
from kueue_appwrapper.client.status import Status

__all__ = ["Client", "ClientError", "Job", "LogLine", "Status", "UsageError"]
