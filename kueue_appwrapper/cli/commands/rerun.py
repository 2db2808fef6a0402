"""`rerun`: run an ended AppWrapper again."""

from typing import Annotated

import typer

from kueue_appwrapper.cli import options, terminal


@options.with_login
def rerun(
    login: options.Login,
    name: options.Name,
    failed: Annotated[bool, typer.Option("--failed", help="Only what has failed.")] = False,
    image: options.Image = "",
    gpus: options.Gpus = None,
    cpus: options.Cpus = None,
    memory: options.Memory = "",
    time: options.TimeLimit = "",
    namespace: options.Namespace = "",
) -> None:
    """Run an ended AppWrapper or array again, with its volume claims as they are.

    With an option, it also takes one that is waiting.
    """
    from kueue_appwrapper.cli.cluster import reporting_errors
    from kueue_appwrapper.client import Client
    from kueue_appwrapper.diagnosis.wording import counted

    job = Client(namespace, **login._asdict()).job(name)
    with reporting_errors():
        count = job.rerun(
            failed=failed, image=image, gpus=gpus, cpus=cpus, memory=memory, time=time
        )
    terminal.say(
        f"{name}: {counted(count, 'AppWrapper')} queued again"
        if count
        else f"{name}: nothing has failed"
    )
