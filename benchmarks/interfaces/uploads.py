"""`submit --code`, beside tar and then kubectl creating ConfigMaps and a bare Job."""

import base64
import random
import tempfile
from pathlib import Path

from benchmarks.interfaces.programs import SUBMIT, Cost, Shell, compare, cost_of
from benchmarks.measuring import fresh_sandbox, plain, tenant_with
from tests.builders import resource

# With this many random bytes in each, 49,000 files are near the limits on both number and size.
_FILE_BYTES, _FILES_IN_A_FOLDER, _PART_BYTES = 180, 100, 1_000_000
_IGNORED = ("__pycache__/", "*.py[cod]", "*.so", ".venv/", "build/", "dist/", "/data/**", "*.log")


def run(sizes=(4900, 49_000)):
    with fresh_sandbox() as sandbox:
        for files in sizes:
            shell = Shell(sandbox, tenant_with(sandbox, 0).name)
            with tempfile.TemporaryDirectory() as scratch:
                code, archive = Path(scratch, "code"), Path(scratch, "code.tgz")
                _fill(code, files)
                packed = cost_of("tar", "-czf", archive, "-C", code, ".")
                data = archive.read_bytes()
                sent = shell.create([*_config_maps(data), plain("bare")])
                ours = shell.ours(*SUBMIT, f"--code={code}", "--", "true")
            floor = Cost(packed.seconds + sent.seconds, packed.cpu + sent.cpu, *sent[2:])
            compare(f"`submit --code` of {files} files, {len(data) / 1e6:.1f} MB", ours, floor)


def _fill(code, files):
    for number in range(files):
        folder = code / f"package{number // _FILES_IN_A_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number % _FILES_IN_A_FOLDER}.py").write_bytes(random.randbytes(_FILE_BYTES))
    (code / ".gitignore").write_text("\n".join(_IGNORED))


def _config_maps(data):
    for start in range(0, len(data), _PART_BYTES):
        part = base64.b64encode(data[start : start + _PART_BYTES]).decode()
        yield resource("v1", "ConfigMap", f"code-{start}", binaryData={"part": part})
