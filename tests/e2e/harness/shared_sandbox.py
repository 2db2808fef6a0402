"""A pytest plugin: one sandbox in each of Kueue's modes, for all xdist workers.

The first test to need it starts it. The controlling process brings it down, with any private
sandbox that a crashed worker left, however the run ends.
"""

import compileall
import fcntl
import shutil
import signal
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from zlib import crc32

import pytest

import kueue_appwrapper
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.sandbox import launch
from kueue_appwrapper.sandbox.addons import ADDONS
from kueue_appwrapper.sandbox.errors import SandboxError
from kueue_appwrapper.sandbox.options import KUBERNETES_VERSION, KUEUE_MODES, KUEUE_VERSION, Options
from kueue_appwrapper.sandbox.runner.bubblewrap import UnusableError
from tests.e2e.harness.sandbox import Sandbox

FOLDER = pytest.StashKey[Path]()
_END_TO_END = "tests/e2e/"
RUN_PREFIX = "really-runs-"
"""Pods run their commands in the namespaces whose names start with this."""


def pytest_addoption(parser):
    parser.addoption(
        "--cluster-kubeconfig",
        metavar="FILE",
        type=Path,
        help="test on this cluster, which has Kueue and the operator (write it with =)",
    )
    parser.addoption(
        "--no-webhooks", action="store_true", help="start the shared sandbox without our webhooks"
    )
    parser.addoption(
        "--kueue-mode",
        choices=KUEUE_MODES,
        help="leave out the tests of the other mode (with --cluster-kubeconfig: default external)",
    )
    parser.addoption(
        "--alternate-modes",
        action="store_true",
        help="run each end-to-end test in only one of Kueue's modes",
    )
    parser.addoption("--kueue-config", type=Path, help="keys for Kueue in the shared sandbox")
    parser.addoption(
        "--kubernetes-version", default=KUBERNETES_VERSION, help="run every sandbox on this"
    )
    parser.addoption("--kai", action="store_true", help="build KAI, for the shared sandbox")
    parser.addoption("--kueue-version", default=KUEUE_VERSION, help="run every sandbox on this")
    parser.addoption(
        "--kueue-release", type=Path, help="or on this folder's Kueue (write it with =)"
    )
    parser.addoption("--with", action="append", default=[], help="one more add-on, such as spark")


def chosen_kueue(config):
    """Return the fields of Options that say which Kueue every sandbox runs."""
    return {name: config.getoption(name) for name in ("kueue_version", "kueue_release")}


def pytest_collection_modifyitems(config, items):
    # The shared sandboxes start as late as they can, because they use CPU even when idle.
    items.sort(key=lambda item: item.nodeid.startswith(_END_TO_END))
    if not config.getoption("--cluster-kubeconfig"):
        items[:] = [item for item in items if not _needs_a_long_build(config, item)]
    of_a_named_cluster = "external" if config.getoption("--cluster-kubeconfig") else None
    if mode := config.getoption("--kueue-mode") or of_a_named_cluster:
        items[:] = [item for item in items if _params(item).get("kueue_mode", mode) == mode]
    elif config.getoption("--alternate-modes"):
        left_out = {id(item) for item in _second_modes(items)}
        items[:] = [item for item in items if id(item) not in left_out]


def _params(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def _needs_a_long_build(config, item):
    """Whether the test is for a gang scheduler that this run's sandboxes do not have."""
    params = _params(item)
    lacking = {
        "kai": not config.getoption("--kai"),
        "kubernetes": config.getoption("--kubernetes-version") == KUBERNETES_VERSION,
    }
    return "kueue_mode" in params and lacking.get(params.get("scheduler") or params.get("gangs"))


def _second_modes(items):
    """Yield one of each two tests that differ only in their mode, chosen by their name."""
    pairs = defaultdict(list)
    for item in items:
        # A module with clusters of its own has another name for `kueue_mode`.
        mode = next((value for value in _params(item).values() if value in KUEUE_MODES), None)
        if mode and item.nodeid.startswith(_END_TO_END):
            pairs[item.path.name + item.name.replace(mode, "", 1)].append(item)
    for name, pair in pairs.items():
        if len(pair) == len(KUEUE_MODES):
            yield pair[crc32(name.encode()) % 2]


def pytest_configure(config):
    config.addinivalue_line("markers", "only_in(mode, why): run in only one of Kueue's modes")
    if hasattr(config, "workerinput"):
        config.stash[FOLDER] = Path(config.workerinput["sandboxes"])
    else:
        config.stash[FOLDER] = Path(tempfile.mkdtemp(prefix="appwrapper-tests-"))
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        # Under PYTHONDONTWRITEBYTECODE, each of hundreds of processes would compile it again.
        compileall.compile_dir(kueue_appwrapper.__path__[0], quiet=1)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["sandboxes"] = str(node.config.stash[FOLDER])


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    folder = config.stash[FOLDER]
    sandboxes = [sandbox for path in folder.iterdir() if (sandbox := Sandbox(path)).exists]
    for sandbox in sandboxes:
        sandbox.down()
    session = config.pluginmanager.get_plugin("session")
    if sandboxes and session.testsfailed:
        print(f"The sandboxes' logs are in {folder}", file=sys.stderr)
    else:
        shutil.rmtree(folder)


def shared_sandbox(config, mode):
    folder = config.stash[FOLDER]
    outcome = folder / f"{mode}-outcome"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not outcome.exists():
            options = Options(
                kubernetes_version=config.getoption("--kubernetes-version"),
                kueue_mode=mode,
                **chosen_kueue(config),
                kueue_config=config.getoption("--kueue-config"),
                addons=tuple(
                    n for n in (*ADDONS, "dra") if n != "kai" or config.getoption("--kai")
                ),
                webhooks=not config.getoption("--no-webhooks"),
                run_prefix=RUN_PREFIX,
                programs=(Path(sys.executable).parent,),
            )
            options = replace(options, addons=(*options.addons, *config.getoption("--with")))
            try:
                _start(folder / f"shared-{mode}", options, _progress(config))
                outcome.write_text("")
            except (SandboxError, ApiError) as error:
                outcome.write_text(str(error))
    if failure := outcome.read_text():
        pytest.fail(f"the sandbox did not start: {failure}", pytrace=False)
    return Sandbox(folder / f"shared-{mode}")


def _start(folder, options, progress):
    try:
        launch.up(folder, replace(options, run_commands=True), progress)
    except UnusableError as error:
        progress(str(error))
        launch.up(folder, options, progress)


def _progress(config):
    """Print progress despite pytest's output capture, because a first build takes minutes."""

    def show(message):
        with config.pluginmanager.get_plugin("capturemanager").global_and_fixture_disabled():
            print(f"sandbox: {message}", file=sys.stderr, flush=True)

    return show
