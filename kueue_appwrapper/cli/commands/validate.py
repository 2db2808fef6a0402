"""`validate`: the webhook's errors and warnings, with file and line."""

from typing import Annotated

import typer

from kueue_appwrapper.cli import options, terminal


@options.with_login
def validate(
    login: options.Login,
    files: options.Files = None,
    more_files: options.FileOptions = None,
    server: Annotated[
        bool, typer.Option("--server", help="Add the cluster's checks, by a dry run.")
    ] = False,
    namespace: options.Namespace = "",
    output: options.Output = None,
    config: options.ConfigFile = None,
) -> None:
    """Check AppWrappers as the webhook would. Exits with 1 if any would be refused."""
    from kueue_appwrapper.api.findings import errors_in
    from kueue_appwrapper.cli.inputs import (
        offline_settings,
        read_inputs,
        report,
        validate_documents,
    )
    from kueue_appwrapper.k8s.manifest import text_at

    settings = offline_settings(config)
    inputs = read_inputs(files, more_files)
    checked = validate_documents(inputs.documents, namespace, *settings)
    if server:
        from kueue_appwrapper.cli.cluster import in_cluster
        from kueue_appwrapper.client.validate import with_server_checks

        checked = in_cluster(login, lambda client: with_server_checks(client, checked))
    results = [
        _result(source, None, False, [_entry("error", problem.line, "", problem.message)])
        for source, problem in inputs.unreadable
    ]
    for document, validation in checked:
        findings, manifest = validation.findings, document.manifest
        name = text_at(manifest, "metadata", "name") or text_at(
            manifest, "metadata", "generateName"
        )
        valid = not errors_in(findings)
        entries = [
            _entry(f.severity.value, document.line_of(f.field), f.field, f.message)
            for f in findings
        ]
        results.append(_result(document.source, name, valid, entries))
        if not output:
            report(document, findings)
            subject = f"{document.source}: {name or 'the object'}"
            terminal.say(f"{subject} is {'valid' if valid else 'not valid'}")
    if output:
        terminal.print_data(results, output)
    if not all(result["valid"] for result in results):
        raise typer.Exit(terminal.NO)


def _result(file: str, name: str | None, valid: bool, findings: object) -> dict[str, object]:
    return {"file": file, "name": name, "valid": valid, "findings": findings}


def _entry(severity: str, line: int, field: str, message: str) -> dict[str, object]:
    return {"severity": severity, "line": line, "field": field, "message": message}
