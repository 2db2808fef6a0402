"""`wait`: watch AppWrappers until they succeed or fail."""

import time
from typing import TYPE_CHECKING

import typer

from kueue_appwrapper.cli import options, terminal

if TYPE_CHECKING:
    from kueue_appwrapper.api.appwrapper import AppWrapper
    from kueue_appwrapper.client.targets import Target
    from kueue_appwrapper.kube.client import ApiClient


@options.with_login
def wait(
    login: options.Login,
    names: options.Names = None,
    selector: options.Selector = "",
    timeout: options.Timeout = "0",
    namespace: options.Namespace = "",
    output: options.Output = None,
) -> None:
    """Follow AppWrappers or arrays to their end. Exits with 0 only if all succeed."""
    import asyncio

    from kueue_appwrapper.cli.cluster import in_cluster
    from kueue_appwrapper.client.targets import find_targets
    from kueue_appwrapper.client.waiting import follow_all, is_over

    seconds, told, unended = options.seconds_of(timeout), dict[str, str](), dict[str, str]()

    async def to_the_end(client: "ApiClient") -> list["Target"]:
        targets = await find_targets(client, namespace, names or (), selector)

        def tell(target: "Target") -> None:
            unended[target.name] = "" if all(map(is_over, target.wrappers)) else str(target)
            if unended[target.name] and told.get(target.name) != (line := _progress(target)):
                told[target.name] = line
                prefix = f"{target.name}: " if targets[1:] else ""
                terminal.tell(f"{time.strftime('%H:%M:%S')} {prefix}{line}")

        async with asyncio.timeout(seconds):
            return await asyncio.gather(*(follow_all(client, t, is_over, tell) for t in targets))

    try:
        ended = in_cluster(login, to_the_end)
    except TimeoutError:
        terminal.fail(f"{', '.join(filter(None, unended.values()))} has not ended after {timeout}")
    if output:
        data = [_data(wrapper) for target in ended for wrapper in target.wrappers]
        terminal.print_data(data if ended[1:] or ended[0].selector else data[0], output)
    if not all([_conclude(target, quietly=bool(output)) for target in ended]):  # noqa: C419
        raise typer.Exit(terminal.NO)


def _progress(target: "Target") -> str:
    from kueue_appwrapper.diagnosis.arrays import Tally
    from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
    from kueue_appwrapper.diagnosis.summary import summarize

    if target.selector:
        return str(Tally.of(target.wrappers, whole=target.is_array))
    summary = summarize(ExplainSnapshot(target.wrappers[0], time.time()))
    return f"{summary.phase or 'New'}: {summary.diagnosis.cause}"


def _data(wrapper: "AppWrapper") -> dict[str, object]:
    from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
    from kueue_appwrapper.diagnosis.summary import summarize

    return summarize(ExplainSnapshot(wrapper, time.time())).data() | {"phase": wrapper.status.phase}


def _conclude(target: "Target", quietly: bool) -> bool:
    """Say how it has ended, and return whether that is a success."""
    from kueue_appwrapper.api.status import QUOTA_RESERVED, UNHEALTHY, Phase
    from kueue_appwrapper.diagnosis.arrays import Tally

    tally, first = Tally.of(target.wrappers, whole=target.is_array), target.most_telling
    succeeded = tally.phase == Phase.SUCCEEDED
    if succeeded:
        verdict = f"succeeded: {tally}" if target.selector else "succeeded"
    elif target.selector:
        verdict = f"failed: {tally}" + (f"; the first is {first.name}" if tally.failed else "")
    elif first.has_ended:
        verdict = f"failed: {first.status.message(UNHEALTHY)}"
    else:
        verdict = f"was stopped by Kueue: {first.status.message(QUOTA_RESERVED)}"
    if not quietly:
        terminal.say(f"{target} {verdict}", "green" if succeeded else "red")
    return succeeded
