"""The Kubernetes objects in a file, with the line number of each field."""

from collections.abc import Iterator
from dataclasses import dataclass

from kueue_appwrapper.files.errors import FileError
from kueue_appwrapper.files.text import decode
from kueue_appwrapper.files.tree import Warn, YamlNode, parse
from kueue_appwrapper.k8s.manifest import Manifest, clone, text_at


@dataclass(frozen=True)
class Document:
    source: str
    manifest: Manifest
    node: YamlNode

    def line_of(self, field: str) -> int:
        """Return the line of a field, or else of the nearest field above it that is written."""
        node, rest = self.node, f".{field}"
        while steps := [step for step in _steps(node, rest) if _leads(rest, step[0])]:
            # Keys may contain dots and brackets, so take the longest key that matches.
            written, node = max(steps, key=lambda step: len(step[0]))
            rest = rest[len(written) :]
        return node.line


def _steps(node: YamlNode, rest: str) -> Iterator[tuple[str, YamlNode]]:
    for key, child in (node.children or {}).items():
        yield f"[{key}]" if rest.startswith("[") else f".{key}", child


def _leads(rest: str, step: str) -> bool:
    return rest.startswith(step) and rest[len(step) : len(step) + 1] in ("", ".", "[")


def read_documents(data: bytes, source: str, warn: Warn) -> list[Document]:
    """Return the objects, with lists expanded into their items. Raises FileError."""
    roots = parse(decode(data), warn)
    return [document for root in roots for document in _objects(root, source, {})]


def _objects(node: YamlNode, source: str, implied: Manifest) -> Iterator[Document]:
    value, children = node.value, node.children or {}
    kind = text_at(value, "kind")
    if isinstance(value, list):
        for item in children.values():
            yield from _objects(item, source, implied)
    elif kind.endswith("List") and "items" in value:
        # The API server's own lists leave the kind out of their items.
        typed = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")}
        yield from _objects(children["items"], source, typed if typed["kind"] else {})
    elif isinstance(value, dict):
        if value:
            yield Document(source, implied | clone(value), node)
    elif value is not None:
        raise FileError(node.line, "expected a Kubernetes object, with apiVersion and kind")
