"""`usage`: GPU-hours and CPU-hours."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from kueue_appwrapper.cli import options, terminal

if TYPE_CHECKING:
    from kueue_appwrapper.api.appwrapper import AppWrapper
    from kueue_appwrapper.kube.client import ApiClient


class Grouping(StrEnum):
    USER = "user"
    QUEUE = "queue"
    NAMESPACE = "namespace"


@options.with_login
def usage(
    login: options.Login,
    since: Annotated[
        str, typer.Option(metavar="DURATION", help="Such as 12h or 7d. Default: ever.")
    ] = "",
    by: Annotated[Grouping, typer.Option(help="What each line is for.")] = Grouping.USER,
    namespace: options.Namespace = "",
    all_namespaces: options.AllNamespaces = False,
    output: options.Output = None,
) -> None:
    """Add up the GPU-hours and CPU-hours of the quota that AppWrappers have held."""
    import time

    from kueue_appwrapper.api.unreadable import problem_of
    from kueue_appwrapper.cli.cluster import in_cluster
    from kueue_appwrapper.client.targets import select
    from kueue_appwrapper.diagnosis.usage import usage_by

    seconds, now = options.seconds_of(since, "--since") if since else None, time.time()

    async def read(client: "ApiClient") -> list["AppWrapper"]:
        return await select(
            client, "" if all_namespaces else namespace or client.login.namespace, ""
        )

    wrappers = in_cluster(login, read)
    groups = usage_by(wrappers, by, now - (seconds or now), now)
    for wrapper in filter(problem_of, wrappers):
        terminal.warn(
            f"in {wrapper.ref} of namespace {wrapper.metadata.namespace}, {problem_of(wrapper)}"
        )
    if output:
        rows = (
            {by.value: key, "wrappers": h.wrappers, "gpuHours": h.gpu, "cpuHours": h.cpu}
            for key, h in groups.items()
        )
        terminal.print_data(list(rows), output)
    else:
        lines = (
            [key or "-", str(h.wrappers), f"{h.gpu:.2f}", f"{h.cpu:.2f}"]
            for key, h in groups.items()
        )
        terminal.Table().show([[by.upper(), "APPWRAPPERS", "GPU-HOURS", "CPU-HOURS"], *lines])
    terminal.tell(
        "Deleted AppWrappers are not counted, but appwrapper_resource_seconds_total keeps them."
    )
    if seconds:
        terminal.tell("The share of an AppWrapper that began before this period is an estimate.")
