"""`submit`: run a script, a command or manifests as an AppWrapper."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from kueue_appwrapper.api.findings import errors_in
from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import connected
from kueue_appwrapper.cli.commands.logs import print_logs
from kueue_appwrapper.cli.inputs import read_to_wrap, report_wrapped
from kueue_appwrapper.client import submitting
from kueue_appwrapper.wrap.submission import Submission, needing_config

_COMMAND_FOLLOWS = "command follows"


class Parser(TyperCommand):
    """Notes how many words follow `--`, which the parser then forgets."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta[_COMMAND_FOLLOWS] = len(args) - args.index("--") - 1 if "--" in args else 0
        end = args.index("--") if "--" in args else len(args)
        return super().parse_args(ctx, [*_with_short_format(args[:end]), *args[end:]])


def _with_short_format(words: list[str]) -> Iterator[str]:
    """Spell `--output json` as `-o json`, because any other value of `--output` is a claim."""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        flag, equals, value = word.partition("=")
        is_format = flag == "--output" and (value if equals else following) in ("json", "yaml")
        yield f"-o{value}" if is_format else word


def submit(
    login: options.LoginOptions,
    given: Submission,
    ctx: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SCRIPT | -- COMMAND", help="A script and its arguments, or -- and a command."
        ),
    ] = None,
    files: Annotated[
        list[str] | None,
        typer.Option("--filename", "-f", metavar="FILE", help="Manifests, as for wrap."),
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Print its logs, and exit as wait does.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the manifest.")] = False,
    namespace: options.Namespace = "",
    form: Annotated[
        Literal["json", "yaml"] | None, typer.Option("-o", help="Print this, for programs.")
    ] = None,
) -> None:
    words = words or []
    has_script = len(words) > ctx.meta[_COMMAND_FOLLOWS]
    documents = read_to_wrap(None, files)[0] if files else []
    script, manifests = words[0] if has_script else None, [each.manifest for each in documents]
    submission = replace(given, command=words[has_script:], script=script, manifests=manifests)
    prepared = submitting.prepared(submission, namespace)
    report_wrapped(prepared.findings, documents)
    if errors_in(prepared.findings):
        raise typer.Exit(terminal.NO if documents else terminal.MISUSE)
    if dry_run:
        report_wrapped(needing_config(prepared), documents)
        if flavor := prepared.submission.flavor:
            terminal.warn(f"--gpus: only a real submit looks up the nodes of flavor {flavor}")
        for each in prepared.submission.attached:
            terminal.warn(f"--{each.option} is not shown: only a real submit stores {each.name}")
        listed = {"apiVersion": "v1", "kind": "List", "items": prepared.wrappers}
        terminal.print_data(listed if prepared.is_array else prepared.wrappers[0], form or "yaml")
        return
    with connected(login, namespace) as client:
        job = client.create(prepared)
        if form:
            terminal.print_data({"name": job.name}, form)
        else:
            terminal.say(job.name)
        if follow:
            print_logs(job.logs(follow=True))
            if not (status := job.wait()).succeeded:
                terminal.fail(f"{job.name} did not succeed: {status.message}")
