"""Build programs from their published Go modules, and cache them with their manifests."""

import hashlib
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from kueue_appwrapper.install import kustomize
from kueue_appwrapper.sandbox import toolchain
from kueue_appwrapper.sandbox.errors import SandboxError
from kueue_appwrapper.sandbox.toolchain import Progress

_REPORT_SECONDS = 15


@dataclass(frozen=True)
class GoModule:
    """What to build and take from one module.

    `go install` refuses a module with replace directives, so each is built as the dependency
    of a generated module that repeats them.
    """

    path: str
    version: str
    programs: Mapping[str, str]
    """Program name → its package within the module, or a `.go` file in `launchers/`."""
    manifests: tuple[str, ...]
    """YAML files and kustomize folders within the module."""
    requires: Mapping[str, str] = field(default_factory=dict)
    pins: Mapping[str, str] = field(default_factory=dict)
    # This follows from the version, so it is not in the repr, which names the build.
    staged_version: str = field(default="", repr=False)
    """The version of each module that it takes from a folder of its own."""
    variables: tuple[str, ...] = field(default=(), repr=False)
    """Strings that the linker sets, each as `package.name=value`."""
    toolchain: str = field(default="", repr=False)
    """A newer Go that it needs. The go command takes that from the module proxy."""


@dataclass(frozen=True)
class Built:
    folder: Path

    def program(self, name: str) -> str:
        return str(self.folder / name)

    def manifests(self) -> list[dict[str, Any]]:
        objects = self._objects()
        for crd in (each for each in objects if each["kind"] == "CustomResourceDefinition"):
            for version in crd["spec"]["versions"]:
                _drop_descriptions(version["schema"]["openAPIV3Schema"])
        return objects

    def _objects(self) -> list[dict[str, Any]]:
        return list(orjson.loads((self.folder / "manifests.json").read_bytes()))


def _drop_descriptions(schema: dict[str, Any]) -> None:
    """Remove the descriptions, which are most of a CRD's size and so of a start's work."""
    schema.pop("description", None)
    below = (schema.get("items"), schema.get("additionalProperties"))
    for child in (*schema.get("properties", {}).values(), *below):
        if isinstance(child, dict):
            _drop_descriptions(child)


def build(module: GoModule, progress: Progress) -> Built:
    def fill(folder: Path) -> None:
        go = toolchain.go(progress)
        kubectl = toolchain.kubernetes_bin(progress) / "kubectl"
        progress(f"Building {module.path} {module.version} (first use only; can take minutes)")
        with tempfile.TemporaryDirectory() as scratch:
            source = _compile(module, go, Path(scratch), folder, progress)
        paths = (source / path for path in module.manifests)
        texts = (
            _run([kubectl, "kustomize", path], path) if path.is_dir() else path for path in paths
        )
        objects = [each for text in texts for each in kustomize.load(text)]
        (folder / "manifests.json").write_bytes(orjson.dumps(objects))

    launchers = [_launcher(package) for package in module.programs.values()]
    recipe = hashlib.sha256(repr((module, launchers, *module.variables)).encode()).hexdigest()[:8]
    name = f"{module.path.rsplit('/', 1)[-1]}-{module.version}-{recipe}"
    return Built(toolchain.cached(name, fill))


def _launcher(package: str) -> str | None:
    launchers = Path(__file__).with_name("launchers")
    return (launchers / package).read_text() if package.endswith(".go") else None


def _compile(module: GoModule, go: Path, scratch: Path, output: Path, progress: Progress) -> Path:
    """Write the module's programs to `output`, and return the folder of its source."""
    run = partial(_run, toolchain=module.toolchain)
    # Only a module under this path may import its internal packages, as a launcher may have to.
    run([go, "mod", "init", f"{module.path}/sandbox"], scratch)
    download: list[str | Path] = [go, "mod", "download", "-json", f"{module.path}@{module.version}"]
    fetched = orjson.loads(run(download, scratch))
    theirs = orjson.loads(run([go, "mod", "edit", "-json", fetched["GoMod"]], scratch))
    # A replacement without a version names a folder that the published module leaves out.
    pins = {}
    for old, new in ((rule["Old"]["Path"], rule["New"]) for rule in theirs.get("Replace") or []):
        if new.get("Version"):
            pins[old] = f"{new['Path']}@{new['Version']}"
        elif module.staged_version:
            pins[old] = f"{old}@{module.staged_version}"
    pins |= {path: f"{path}@{version}" for path, version in module.pins.items()}
    requires = {module.path: module.version, **module.requires}
    edits = [f"-require={path}@{version}" for path, version in requires.items()]
    edits += [f"-replace={old}={new}" for old, new in pins.items()]
    run([go, "mod", "edit", *edits], scratch)
    for name, package in module.programs.items():
        target = f"{module.path}/{package}".rstrip("/")
        if launcher := _launcher(package):
            (scratch / "main.go").write_text(launcher)
            target = "."
        flags = ["-mod=mod", "-trimpath", "-buildvcs=false"]
        downloads = _LineCounter(progress, "go: downloading", f"{name}: fetched {{}} modules")
        packages = len(run([go, "list", *flags, "-deps", target], scratch, downloads).split())
        # Go does not list the packages that it has in its cache.
        compiled = _LineCounter(
            progress, "", f"{name}: compiled {{}} of at most {packages} packages"
        )
        linking = " -X ".join(("-ldflags=-s -w", *module.variables))
        command: list[str | Path] = [go, "build", "-v", *flags, linking]
        run([*command, "-o", output / name, target], scratch, compiled)
    return Path(fetched["Dir"])


@dataclass
class _LineCounter:
    """Counts the lines that start with `prefix`, and reports their number every few seconds."""

    progress: Progress
    prefix: str
    words: str
    count: int = 0
    told_at: float = field(default_factory=time.monotonic)

    def __call__(self, line: str) -> None:
        self.count += line.startswith(self.prefix)
        if time.monotonic() - self.told_at >= _REPORT_SECONDS:
            self.told_at = time.monotonic()
            self.progress(f"  {self.words.format(self.count)}")


def _run(
    command: list[str | Path],
    folder: Path,
    on_line: Callable[[str], None] = lambda line: None,
    toolchain: str = "",
) -> str:
    """Return the standard output. `on_line` gets each line of standard error as it is written."""
    environment = os.environ | {"CGO_ENABLED": "0", "GOWORK": "off"}
    environment |= {"GOTOOLCHAIN": toolchain} if toolchain else {}
    lines = []
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                for line in process.stderr or ():
                    lines.append(line.rstrip())
                    on_line(line)
            except BaseException:
                process.kill()
                raise
        output.seek(0)
        printed = output.read()
    if process.returncode:
        said = (*printed.splitlines(), *lines)
        # A line of one word only names a package that was compiled.
        cause = [x for x in said if " " in x and not x.startswith("go: downloading")][-20:]
        raise SandboxError("\n".join([f"{' '.join(map(str, command))} failed:", *cause]))
    return printed
