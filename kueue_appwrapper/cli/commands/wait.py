"""`wait`: watch AppWrappers until they succeed or fail."""

import time

import typer

from kueue_appwrapper.api.status import QUOTA_RESERVED, UNHEALTHY
from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import Names, connected
from kueue_appwrapper.client import Status
from kueue_appwrapper.diagnosis.arrays import INCOMPLETE
from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
from kueue_appwrapper.diagnosis.summary import summarize


def wait(
    login: options.LoginOptions,
    names: Names = None,
    selector: options.Selector = "",
    timeout: options.Timeout = "0",
    namespace: options.Namespace = "",
    output: options.Output = None,
) -> None:
    seconds = options.seconds_of(timeout)
    try:
        with connected(login, namespace) as client:
            ended = client.wait(*names or (), selector=selector, timeout=seconds)
    except TimeoutError as late:
        terminal.fail(f"{late} after {timeout}")
    if output:
        data = [
            summarize(ExplainSnapshot(wrapper, time.time())).data()
            | {"phase": wrapper.status.phase}
            for status in ended
            for wrapper in status.target.wrappers
        ]
        terminal.print_data(data if ended[1:] or ended[0].target.selector else data[0], output)
    for status in () if output else ended:
        terminal.say(f"{status.target} {_outcome(status)}", "green" if status.succeeded else "red")
    if not all(status.succeeded for status in ended):
        raise typer.Exit(terminal.NO)


def _outcome(status: Status) -> str:
    tally, first, several = status.tally, status.target.representative, status.target.selector
    if status.succeeded:
        return f"succeeded: {tally}" if several else "succeeded"
    if tally.phase == INCOMPLETE:
        return f"is incomplete: {tally}; those are gone or were never created, with no known end"
    if several:
        return f"failed: {tally}" + (f"; the first is {first.name}" if tally.failed else "")
    if first.has_ended:
        return f"failed: {first.status.message(UNHEALTHY)}"
    return f"was stopped by Kueue: {first.status.message(QUOTA_RESERVED)}"
