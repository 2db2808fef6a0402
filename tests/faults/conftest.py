"""One sandbox for this folder's tests, which stop its programs and so run one after another."""

import pytest

from tests.e2e.conftest import module_sandbox, private_sandbox  # noqa: F401
from tests.faults.bystanders import install_stagers
from tests.faults.witness import start_second_apiserver


@pytest.fixture(scope="module")
def sandbox(module_sandbox):  # noqa: F811
    addons = ("jobset", "coscheduling", "volcano", "dra")
    started = module_sandbox(kueue_mode="external", addons=addons, operator=False)
    install_stagers(started.client)
    return started


@pytest.fixture(scope="module")
def endpoint(sandbox):
    return start_second_apiserver(sandbox)
