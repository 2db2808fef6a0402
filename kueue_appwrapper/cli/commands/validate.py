"""`validate`: the webhook's errors and warnings, with file and line."""

from dataclasses import replace
from typing import Annotated

import typer

from kueue_appwrapper.api.findings import errors_in, warning
from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.inputs import (
    read_config,
    read_inputs,
    report,
    settings_in,
    validate_documents,
)
from kueue_appwrapper.k8s.manifest import text_at
from kueue_appwrapper.validation.validate import Validation
from kueue_appwrapper.workload.choose import way_in
from kueue_appwrapper.workload.kueue import OFFLINE, Mode, mode_of


def validate(
    login: options.LoginOptions,
    files: options.Files = None,
    more_files: options.FileOptions = None,
    server: Annotated[
        bool, typer.Option("--server", help="Add the cluster's checks, by a dry run.")
    ] = False,
    namespace: options.Namespace = "",
    output: options.Output = None,
    config: options.ConfigFile = None,
) -> None:
    given = read_config(config)
    documents, unreadable = read_inputs(files, more_files)
    checked = validate_documents(documents, namespace, *settings_in(given))
    if not (server or mode_of(given.kueue.mode, None)):
        checked = [(document, _with_what_builtin_mode_lacks(each)) for document, each in checked]
    if server:
        # Only this flag needs the network's libraries, which are slow to import.
        from kueue_appwrapper.cli.cluster import connected

        with connected(login) as client:
            for position, (document, validation) in enumerate(checked):
                added = client.validate(document.manifest) if validation.wrapper else []
                known = set(map(str, validation.findings))
                findings = (*validation.findings, *(f for f in added if str(f) not in known))
                checked[position] = document, replace(validation, findings=findings)
    results = [
        _result(source, None, False, [_entry("error", problem.line, "", problem.message)])
        for source, problem in unreadable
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


def _with_what_builtin_mode_lacks(validation: Validation) -> Validation:
    """Add warnings for a stock Kueue, because the cluster's mode is not known."""
    if not (validation.wrapper and validation.review) or errors_in(validation.findings):
        return validation
    lacking = way_in(Mode.BUILTIN).check(validation.wrapper, validation.review.plan, OFFLINE)
    warnings = (warning(finding.field, finding.message) for finding in lacking)
    return replace(validation, findings=(*validation.findings, *warnings))


def _result(file: str, name: str | None, valid: bool, findings: object) -> dict[str, object]:
    return {"file": file, "name": name, "valid": valid, "findings": findings}


def _entry(severity: str, line: int, field: str, message: str) -> dict[str, object]:
    return {"severity": severity, "line": line, "field": field, "message": message}
