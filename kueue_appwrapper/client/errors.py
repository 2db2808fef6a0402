"""What the functions of this package raise, besides ApiError."""


class UsageError(Exception):
    """The request cannot be met. The message says why, and is written for the user."""
