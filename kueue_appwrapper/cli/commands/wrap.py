"""`wrap`: print one AppWrapper around existing manifests."""

import re
from dataclasses import replace
from typing import Annotated

import typer

from kueue_appwrapper.api.findings import errors_in
from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.inputs import offline_settings, read_to_wrap, report_wrapped
from kueue_appwrapper.wrap import build

_POD_SET = re.compile(r"(?:([^:=]+):)?(template[^=]*)=([0-9]{1,9})")


def wrap(
    given: build.WrapOptions,
    files: options.Files = None,
    more_files: options.FileOptions = None,
    pod_sets: Annotated[
        list[str] | None,
        typer.Option(
            "--pod-set",
            metavar="[NAME:]PATH=COUNT",
            help="Declare the pods of an unknown kind, such as template.spec.worker=4.",
        ),
    ] = None,
    namespace: options.Namespace = "",
    output: options.Output = None,
    config: options.ConfigFile = None,
) -> None:
    declared = []
    for text in pod_sets or ():
        if not (match := _POD_SET.fullmatch(text)):
            problem = "expected a path and a count, such as template.spec.worker=4"
            raise typer.BadParameter(problem, param_hint="--pod-set")
        declared.append(build.PodSetOption(match[2], int(match[3]), match[1] or ""))
    given = replace(given, namespace=namespace, pod_sets=declared)
    settings = offline_settings(config)
    documents, templates = read_to_wrap(files, more_files)
    manifests = [document.manifest for document in documents]
    wrapped = build.wrap(manifests, given, *settings, templates)
    report_wrapped(wrapped.findings, documents)
    if errors_in(wrapped.findings):
        raise typer.Exit(terminal.NO)
    terminal.print_data(wrapped.manifest, output or "yaml")
