"""A wheel and an install from a git URL both work outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from kueue_appwrapper.install.render import as_yaml, render
from tests.e2e.harness import ROOT

PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")


def run(*line, **options):
    done = subprocess.run(list(map(str, line)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(source):
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", source / "dist", source)
    [built] = (source / "dist").iterdir()
    return built


def git_url(source):
    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com")
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-verify", "--no-gpg-sign", "--message", "Snapshot")
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_install_carries_the_manifests(tmp_path, package):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("kueue_appwrapper", "config"):
        shutil.copytree(ROOT / folder, source / folder)
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / file, source)
    run(*PIP, "install", "--no-deps", "--target", site, package(source))
    shutil.rmtree(source)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}

    where = "from kueue_appwrapper.install.render import config_tree; print(config_tree())"
    assert run(sys.executable, "-c", where, **outside).startswith(str(site))
    printed = run(site / "bin" / "kueue-appwrapper", "manifests", "--image=aw", **outside)
    assert printed == as_yaml(render("aw"))
    assert (site / "kueue_appwrapper" / "sandbox" / "launchers" / "mpi.go").is_file()
