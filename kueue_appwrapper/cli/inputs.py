"""Reads the files and the config that a command was given."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import typer

from kueue_appwrapper.api.config import AppWrapperConfig, Config, ConfigError
from kueue_appwrapper.api.findings import Finding, error, errors_in, warning
from kueue_appwrapper.cli import terminal
from kueue_appwrapper.files.config import config_from_file
from kueue_appwrapper.files.documents import Document, read_documents
from kueue_appwrapper.files.errors import FileError
from kueue_appwrapper.files.text import MAX_FILE_BYTES
from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, ref_of, text_at
from kueue_appwrapper.plan.references import content_of, key_of, runtime_key
from kueue_appwrapper.validation.validate import Validation, means_appwrapper, validate_create
from kueue_appwrapper.workload.capabilities import DEFAULT_MAX_POD_SETS
from kueue_appwrapper.workload.compose import shared_pod_sets
from kueue_appwrapper.workload.kueue import (
    DEFAULT_MODE,
    OFFLINE,
    KueueSettings,
    mode_of,
)

_IN_A_COMPONENT = re.compile(r"spec\.components\[([0-9]+)\]\.?(template(?:\.|$))?(.*)", re.DOTALL)
_SUFFIXES = (".json", ".yaml", ".yml")


def read_inputs(
    arguments: list[str] | None, options: list[str] | None
) -> tuple[list[Document], list[tuple[str, FileError]]]:
    """Return the objects, and the files that cannot be parsed, whose errors it has printed."""
    given = [*(arguments or ()), *(options or ())]
    if not given:
        terminal.fail("give a file, or - for standard input", terminal.MISUSE)
    documents, unreadable = [], []
    for source, data in _contents(given):
        try:
            documents += read_documents(data, source, partial(_warn_at, source))
        except FileError as problem:
            terminal.complain("error", problem.message, f"{source}:{problem.line}")
            unreadable.append((source, problem))
    if not documents and not unreadable:
        terminal.fail(f"there is no object in {', '.join(given)}")
    return documents, unreadable


def _warn_at(source: str, line: int, message: str) -> None:
    terminal.warn(message, f"{source}:{line}")


def _contents(given: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    # One byte over the limit is enough to refuse a file, however large it is.
    for name in given:
        try:
            if name == "-":
                if sys.stdin is None:
                    terminal.fail("cannot read -: standard input is closed", terminal.MISUSE)
                yield "<stdin>", sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
                continue
            for path in _files_at(Path(name)):
                with path.open("rb") as file:
                    yield str(path), file.read(MAX_FILE_BYTES + 1)
        except OSError as problem:
            hint = ": download it first" if "://" in name else ""
            reason = f"cannot read {problem.filename or name}: {problem.strerror}{hint}"
            terminal.fail(reason, terminal.MISUSE)


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(item for item in path.iterdir() if item.suffix in _SUFFIXES and item.is_file())


def read_config(path: Path | None) -> Config:
    try:
        config, warnings = config_from_file(path) if path else (Config(), [])
    except ConfigError as problem:
        first, *others = str(problem).splitlines()
        terminal.fail(f"{first} {'; '.join(others)}".strip(), terminal.MISUSE)
    for text in warnings:
        terminal.warn(text, str(path))
    return config


def offline_settings(path: Path | None) -> tuple[AppWrapperConfig, KueueSettings]:
    return settings_in(read_config(path))


def settings_in(config: Config) -> tuple[AppWrapperConfig, KueueSettings]:
    """Return the settings for an offline command, which treats mode `auto` as external."""
    mode = mode_of(config.kueue.mode, None) or DEFAULT_MODE
    return config.appwrapper, replace(OFFLINE, mode=mode)


def validate_documents(
    documents: list[Document], namespace: str, config: AppWrapperConfig, kueue: KueueSettings
) -> list[tuple[Document, Validation]]:
    """Validate the AppWrappers among the documents, with the others that they refer to."""
    wrappers = [document for document in documents if means_appwrapper(document.manifest)]
    components = (c for w in wrappers for c in maps_at(w.manifest, "spec", "components"))
    shaping = {runtime_key(map_at(component, "template")) for component in components}
    templates: dict[str, Manifest] = {}
    for document in documents:
        ref = ref_of(document.manifest)
        if ref[:2] == ("v1", "PodTemplate") or key_of(ref) in shaping:
            templates[key_of(ref)] = content_of(document.manifest)
        elif wrappers and not means_appwrapper(document.manifest):
            place = f"{document.source}:{document.node.line}"
            terminal.warn(f"{ref} is outside any AppWrapper, and was not checked", place)
    checked = []
    for document in wrappers or documents:
        misplaced = _set_namespace(document.manifest, namespace)
        found = validate_create(document.manifest, config, kueue, templates)
        findings = (*misplaced, *found.findings, *_warn_of_pod_set_limit(found))
        checked.append((document, replace(found, findings=findings)))
    return checked


def _warn_of_pod_set_limit(found: Validation) -> Iterator[Finding]:
    if found.review and not errors_in(found.findings) and not found.review.plan.missing_templates:
        shapes = len(shared_pod_sets(found.review.plan))
        if shapes > DEFAULT_MAX_POD_SETS:
            limit = f"Kueue 0.17 takes only {DEFAULT_MAX_POD_SETS}: `validate --server` asks yours"
            yield warning("spec.components", f"this needs {shapes} PodSets, and {limit}")


def _set_namespace(manifest: Manifest, namespace: str) -> list[Finding]:
    own = text_at(manifest, "metadata", "namespace")
    if own and namespace and own != namespace:
        return [error("metadata.namespace", f"this is {own}, but --namespace is {namespace}")]
    if namespace:
        map_at(manifest, "metadata")["namespace"] = namespace
    return []


def read_to_wrap(
    arguments: list[str] | None, options: list[str] | None
) -> tuple[list[Document], dict[str, Manifest]]:
    """Return the objects to wrap, and the cluster's own that they take pod templates from."""
    documents, unreadable = read_inputs(arguments, options)
    if unreadable:
        raise typer.Exit(terminal.NO)
    shaping = {runtime_key(document.manifest) for document in documents}
    wrapped, templates = [], {}
    for document in documents:
        ref = ref_of(document.manifest)
        if ref.kind.startswith("Cluster") and key_of(ref) in shaping:
            templates[key_of(ref)] = content_of(document.manifest)
            place = f"{document.source}:{document.node.line}"
            terminal.warn(f"{ref} is not wrapped, and must be in the cluster", place)
        else:
            wrapped.append(document)
    return wrapped, templates


def report(document: Document, findings: Iterable[Finding]) -> None:
    located = [(document.line_of(finding.field), finding) for finding in findings]
    for line, finding in sorted(located, key=lambda pair: pair[0]):
        text = str(finding) if finding.field else finding.message
        terminal.complain(finding.severity.value, text, f"{document.source}:{line}")


def report_wrapped(findings: Iterable[Finding], documents: Sequence[Document]) -> None:
    """Show each finding about an AppWrapper at its line in the `documents` that it wraps."""
    for finding in findings:
        if documents and (inside := _IN_A_COMPONENT.fullmatch(finding.field)):
            report(
                documents[int(inside[1])], [replace(finding, field=inside[3] if inside[2] else "")]
            )
        else:
            terminal.complain(finding.severity.value, str(finding))
