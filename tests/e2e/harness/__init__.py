"""What end-to-end tests import. The fixtures are in `tests/e2e/conftest.py`."""

from pathlib import Path

import pytest

from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.sandbox.kubelet.containers import UNPULLABLE_IMAGE
from kueue_appwrapper.sandbox.kubelet.pods import TERMINATION_REASON, TERMINATION_SECONDS
from tests.e2e.harness.client import SandboxClient
from tests.e2e.harness.recorder import Change, Recorder
from tests.e2e.harness.tenant import Tenant
from tests.e2e.harness.waiting import condition, wait_for

ROOT = Path(__file__).resolve().parents[3]
SHARED = ROOT.parent / "shared"
on_bare_sandbox = pytest.mark.xdist_group("bare")

__all__ = [
    "ROOT",
    "SHARED",
    "TERMINATION_REASON",
    "TERMINATION_SECONDS",
    "UNPULLABLE_IMAGE",
    "ApiError",
    "Change",
    "Recorder",
    "SandboxClient",
    "Tenant",
    "condition",
    "on_bare_sandbox",
    "wait_for",
]
