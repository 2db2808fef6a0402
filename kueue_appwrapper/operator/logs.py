"""Logs as one JSON object a line. Whatever a call passes as `extra` becomes a field."""

import json
import logging
import traceback
from datetime import UTC, datetime
from http import HTTPStatus

from kueue_appwrapper.kube.errors import ApiError

_STANDARD_FIELDS = frozenset((*vars(logging.makeLogRecord({})), "message", "asctime"))
_QUOTES_THE_REQUEST = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry: dict[str, object] = {
            "time": time.replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        entry |= {key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS}
        if record.exc_info and (problem := record.exc_info[1]):
            while isinstance(problem, BaseExceptionGroup):
                problem = problem.exceptions[0]
            entry["error"] = _summary(problem)
            frames = traceback.extract_tb(problem.__traceback__)
            entry["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return json.dumps(entry, default=str)


def _summary(problem: BaseException) -> str:
    """Return an error's type, and its text unless that may quote a wrapped Secret."""
    kind = type(problem).__name__
    if isinstance(problem, ApiError) and problem.status in _QUOTES_THE_REQUEST:
        return f"{kind}: HTTP {problem.status}"
    return kind if isinstance(problem, ValueError) else f"{kind}: {problem}"


def log_as_json(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    # Libraries stay at warnings, because their debug lines can hold request bodies.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("kueue_appwrapper").setLevel(level)
    # kopf logs an error for each retry. Our own lists report an outage once.
    logging.getLogger("kopf").setLevel(logging.CRITICAL)
    logging.captureWarnings(True)
