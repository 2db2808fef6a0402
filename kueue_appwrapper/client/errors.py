"""What the functions of this package raise."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from http import HTTPStatus

from kueue_appwrapper.api.findings import Finding, errors_in
from kueue_appwrapper.kube.errors import ApiError, LoginError
from kueue_appwrapper.wrap.flags import OptionError

TLS_OBJECT = re.compile(r" ssl:<[^>]*>")
_NO_CRD = "this cluster has no AppWrapper CRD: `kueue-appwrapper doctor` says what to install"


class ClientError(Exception):
    """The request cannot be met. The message says why, and is written for the user."""


class UsageError(ClientError):
    """An argument is wrong. Nothing has been created or changed."""


def refuse_errors(findings: Iterable[Finding]) -> None:
    if errors := errors_in(findings):
        raise UsageError("; ".join(map(str, errors)))


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (LoginError, OptionError) as problem:
        raise UsageError(str(problem)) from problem
    except ApiError as problem:
        raise ClientError(in_plain_words(problem)) from problem


def in_plain_words(problem: ApiError) -> str:
    if problem.status == HTTPStatus.UNAUTHORIZED:
        return "the cluster does not accept your credentials: log in again"
    return (
        _NO_CRD if problem.not_found and not problem.reason else TLS_OBJECT.sub("", problem.message)
    )
