"""`submit`: run a script, a command or manifests as an AppWrapper."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from kueue_appwrapper.cli import options, terminal

_COMMAND_FOLLOWS = "command follows"


class SubmitCommand(TyperCommand):
    """Notes how many words follow `--`, which the parser then forgets."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta[_COMMAND_FOLLOWS] = len(args) - args.index("--") - 1 if "--" in args else 0
        return super().parse_args(ctx, args)


def _option(flag: str, metavar: str, text: str, *more: str) -> Any:
    return typer.Option(flag, *more, metavar=metavar, help=text)


@options.with_login
def submit(
    login: options.Login,
    ctx: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SCRIPT | -- COMMAND", help="A script and its arguments, or -- and a command."
        ),
    ] = None,
    files: Annotated[
        list[str] | None, _option("--filename", "FILE", "Manifests, as for wrap.", "-f")
    ] = None,
    name: Annotated[
        str, _option("--name", "NAME", "Default: a new one, or the first object's.")
    ] = "",
    image: options.Image = "",
    queue: Annotated[str, _option("--queue", "NAME", "The LocalQueue.", "-q")] = "",
    priority_class: Annotated[
        str, _option("--priority-class", "NAME", "A WorkloadPriorityClass.")
    ] = "",
    nodes: Annotated[
        int, _option("--nodes", "N", "How many pods run together, one for each rank.")
    ] = 1,
    gpus: options.Gpus = None,
    cpus: options.Cpus = None,
    memory: options.Memory = "",
    time: options.TimeLimit = "",
    grace: Annotated[str, _option("--grace", "DURATION", "The time from SIGTERM to SIGKILL.")] = "",
    env: Annotated[list[str] | None, _option("--env", "K=V", "A variable for each pod.")] = None,
    labels: options.Labels = None,
    volumes: Annotated[
        list[str] | None, _option("--volume", "CLAIM:/PATH", "Mount an existing claim.")
    ] = None,
    pod_group: Annotated[str, _option("--pod-group", "SCHEDULER", "coscheduling or volcano.")] = "",
    array: Annotated[
        str | None, _option("--array", "INDEXES", "Such as 0-49%5, 1,3,7 or 0-20:4.")
    ] = None,
    after: Annotated[
        list[str] | None, _option("--after", "NAMES", "These must succeed first.")
    ] = None,
    after_any: Annotated[
        list[str] | None, _option("--after-any", "NAMES", "These must end first.")
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Print its logs, and exit as wait does.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the manifest.")] = False,
    namespace: options.Namespace = "",
    output: options.Output = None,
) -> None:
    """Create an AppWrapper for a script, a command or manifests, and print its name."""
    from kueue_appwrapper.api.findings import errors_in
    from kueue_appwrapper.cli.cluster import reporting_errors
    from kueue_appwrapper.cli.commands.logs import print_logs
    from kueue_appwrapper.cli.inputs import read_inputs, report_wrapped, to_wrap
    from kueue_appwrapper.client.public import Client, create, read_script
    from kueue_appwrapper.wrap.build import Request
    from kueue_appwrapper.wrap.edits import Edits, OptionError
    from kueue_appwrapper.wrap.submission import Submission, prepare

    words = words or []
    has_script = len(words) > ctx.meta[_COMMAND_FOLLOWS]
    inputs = read_inputs(None, files) if files else None
    if inputs and inputs.unreadable:
        raise typer.Exit(terminal.NO)
    documents = to_wrap(inputs.documents)[0] if inputs else []
    try:
        submission = Submission(
            command=words[has_script:],
            script=read_script(Path(words[0])) if has_script else None,
            manifests=[document.manifest for document in documents],
            request=Request(
                name,
                namespace,
                queue,
                priority_class,
                pod_group,
                labels=options.pairs(labels, "--label"),
            ),
            edits=Edits(
                image, gpus, cpus, memory, time, grace, options.pairs(env, "--env"), volumes or ()
            ),
            nodes=nodes,
            array=array,
            after=_names(after),
            after_any=_names(after_any),
        )
        prepared = prepare(submission)
    except OptionError as problem:
        flag = "" if problem.option in ("script", "command") else "--"
        hint = "; a command goes after --" if problem.problem.startswith("cannot read") else ""
        terminal.fail(f"{flag}{problem}{hint}", terminal.MISUSE)
    report_wrapped(prepared.findings, documents)
    if errors_in(prepared.findings):
        raise typer.Exit(terminal.NO if documents else terminal.MISUSE)
    if dry_run:
        listed = {"apiVersion": "v1", "kind": "List", "items": prepared.wrappers}
        terminal.print_data(listed if prepared.is_array else prepared.wrappers[0], output or "yaml")
        return
    with reporting_errors():
        client = Client(namespace, **login._asdict(), on_warning=terminal.warn)
        job = create(client, prepared)
        if output:
            terminal.print_data({"name": job.name}, output)
        else:
            terminal.say(job.name)
        if follow:
            print_logs(job.logs(follow=True))
            if not (status := job.wait()).succeeded:
                terminal.fail(f"{job.name} did not succeed: {status.message}")


def _names(given: list[str] | None) -> list[str]:
    return [name.strip() for each in given or () for name in each.split(",")]
