"""What `--code` packs."""

import io
import os
import random
import shutil
import subprocess
import tarfile

import pytest

from kueue_appwrapper.files import folder
from kueue_appwrapper.files.folder import pack


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


TREE = ["a.py", "a.log", "keep.log", "data/x.py", "data/y.bin", "src/a.log", "src/data/z.py"]
PATTERNS = {
    "a suffix, with an exception": {".gitignore": "*.log\n!keep.log\n"},
    "a folder at any depth": {".gitignore": "data/\n"},
    "a folder at the top": {".gitignore": "/data\n"},
    "nothing returns from an ignored folder": {".gitignore": "data/\n!data/x.py\n"},
    "a folder's content, with an exception": {".gitignore": "data/*\n!data/x.py\n"},
    "all that is in a folder, with an exception": {".gitignore": "data/**\n!data/x.py\n"},
    "only what is listed": {".gitignore": "*\n!*/\n!*.py\n"},
    "an inner file wins": {".gitignore": "*.log\n", "src/.gitignore": "!a.log\n/data\n"},
    "an inner file brings a folder back": {".gitignore": "data/\n", "src/.gitignore": "!data/\n"},
    "a folder that returns keeps other patterns": {
        ".gitignore": "*.log\n",
        "src/.gitignore": "!*/",
    },
    "malformed patterns": {".gitignore": "!\n[z-a]\nfoo\\\n*.bin\n"},
    "a byte order mark and CRLF": {".gitignore": "\ufeff*.log\r\ndata/\r\n"},
    "the repository's own list": {".git/info/exclude": "*.log\n"},
}


@pytest.mark.skipif(not shutil.which("git"), reason="compares with Git")
@pytest.mark.parametrize("start", [".", "src"])
@pytest.mark.parametrize("patterns", PATTERNS.values(), ids=PATTERNS)
def test_it_ignores_what_git_ignores(tmp_path, patterns, start):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    write(tmp_path, dict.fromkeys([*TREE, "src/b.py"], "") | patterns)
    listing = ["git", "-c", "core.excludesFile=", "ls-files", "--others", "--exclude-standard"]
    listed = subprocess.check_output(listing, cwd=tmp_path / start, text=True)
    assert pack(tmp_path / start).paths == set(listed.split())


def test_a_folder_that_is_named_is_sent_though_its_repository_ignores_it(tmp_path):
    write(tmp_path, {".git/HEAD": "", ".gitignore": "build/\n", "build/a.py": ""})
    assert pack(tmp_path / "build").paths == {"a.py"}


def test_no_pattern_sends_git_or_env(tmp_path):
    private = [".git/config", ".env", ".env.local", "sub/.env", "sub/.git"]
    write(tmp_path, dict.fromkeys(private, "hunter2") | {".gitignore": "!.env\n!.git\n"})
    assert pack(tmp_path).paths == {".gitignore"}


def test_links_stay_links_and_none_leads_out(tmp_path):
    root = write(tmp_path, {"key": "hunter2", "code/a.py": "", "code/.env": "hunter2"}) / "code"
    links = {"in": "a.py", "absolute": root / "a.py", "env": ".env", "out": "../key", "up": ".."}
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    packed = pack(root)
    with tarfile.open(fileobj=io.BytesIO(packed.archive)) as archive:
        entries = {each.name: each.linkname for each in archive}
    assert entries == {"a.py": "", "in": "a.py", "absolute": "a.py", "env": ".env"}
    assert packed.warnings == ["links that lead out of the folder are not sent: 'out', 'up'"]


def test_a_script_that_linux_cannot_run_gets_a_warning(tmp_path):
    write(tmp_path, {"a.sh": "#!/bin/sh\r\n", "b.sh": "\ufeff#!/bin/sh\n", "c.sh": "#!/bin/sh\n"})
    assert pack(tmp_path).warnings[0].endswith("CRLF or a byte order mark: 'a.sh', 'b.sh'")


@pytest.mark.parametrize("limit", ["MAX_PACKED_BYTES", "MAX_UNPACKED_BYTES", "MAX_FILES"])
def test_a_folder_over_a_limit_is_refused_with_its_largest_files(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(folder, limit, 2)
    write(tmp_path, {"a.py": "x", "model.pt": random.randbytes(2**19), "z.py": "x"})
    with pytest.raises(ValueError, match=r"over the limit .* largest are 'model.pt' \(0.5 MiB\)"):
        pack(tmp_path)
