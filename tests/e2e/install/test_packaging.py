"""A wheel and an install from a git URL both work outside the checkout."""

import os
import shutil
import sys

import pytest

from kueue_appwrapper.install.render import as_yaml, render
from tests.e2e.harness import ROOT
from tests.e2e.harness.programs import output_of

PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")


def wheel(source):
    output_of(*PIP, "wheel", "--no-deps", "--wheel-dir", source / "dist", source)
    [built] = (source / "dist").iterdir()
    return built


def git_url(source):
    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com")
    output_of(*git, "init")
    output_of(*git, "add", ".")
    output_of(*git, "commit", "--no-verify", "--no-gpg-sign", "--message", "Snapshot")
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_install_carries_the_manifests(tmp_path, package):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("kueue_appwrapper", "config"):
        shutil.copytree(ROOT / folder, source / folder)
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / file, source)
    output_of(*PIP, "install", "--no-deps", "--target", site, package(source))
    shutil.rmtree(source)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}

    where = "from kueue_appwrapper.install.render import config_tree; print(config_tree())"
    assert output_of(sys.executable, "-c", where, **outside).startswith(str(site))
    printed = output_of(site / "bin" / "kueue-appwrapper", "manifests", "--image=aw", **outside)
    assert printed == as_yaml(render("aw"))
    assert (site / "kueue_appwrapper" / "sandbox" / "launchers" / "mpi.go").is_file()
