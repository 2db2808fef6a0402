"""Submit and follow jobs from Python. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING

from kueue_appwrapper.client.errors import ClientError, UsageError

__all__ = ["Client", "ClientError", "Job", "LogLine", "Status", "UsageError"]

if TYPE_CHECKING:
    from kueue_appwrapper.client.logs import LogLine
    from kueue_appwrapper.client.public import Client, Job, Status
else:

    def __getattr__(name: str) -> type:
        """These load at their first use, because each command needs only part of this package."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.public"), name)
