"""`render`: the quota that an AppWrapper would be charged, and the objects it would create."""

import typer

from kueue_appwrapper.api.findings import errors_in
from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.inputs import (
    offline_settings,
    read_inputs,
    report,
    validate_documents,
)
from kueue_appwrapper.diagnosis.preview import Preview, preview


def render(
    files: options.Files = None,
    more_files: options.FileOptions = None,
    namespace: options.Namespace = "",
    output: options.Output = None,
    config: options.ConfigFile = None,
) -> None:
    wrapping, kueue = offline_settings(config)
    documents, unreadable = read_inputs(files, more_files)
    previews: list[Preview] = []
    refused = bool(unreadable)
    for document, validation in validate_documents(documents, namespace, wrapping, kueue):
        made, findings = preview(validation, wrapping)
        report(document, findings)
        refused = refused or bool(errors_in(findings))
        previews += filter(None, [made])
    if refused:
        raise typer.Exit(terminal.NO)
    if output:
        items = [item for made in previews for item in made.objects]
        terminal.print_data({"apiVersion": "v1", "kind": "List", "items": items}, output)
        return
    for index, made in enumerate(previews):
        if index:
            terminal.say()
        terminal.say(made.heading)
        terminal.Table().show(made.charges)
        for note in made.notes:
            terminal.say(note)
