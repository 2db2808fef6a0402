"""A second sandbox for each mode, whose operator serves no webhooks and may be restarted.

Its tests carry the mark `on_bare_sandbox`, which keeps them on one worker.
"""

from functools import cache

import pytest

from tests.e2e.conftest import sandbox_factory
from tests.e2e.harness import on_bare_sandbox


@pytest.fixture(scope="session")
def bare_sandboxes(request):
    start = sandbox_factory(request)
    return cache(lambda mode: start(webhooks=False, kueue_mode=mode))


@pytest.fixture
def bare_sandbox(bare_sandboxes, kueue_mode):
    return bare_sandboxes(kueue_mode)


@pytest.fixture
def bare_tenant(bare_sandbox, new_tenant):
    made = new_tenant(bare_sandbox)
    yield made
    made.close()


@pytest.fixture(params=["webhooks", pytest.param("no-webhooks", marks=on_bare_sandbox)])
def either_tenant(request, kueue_mode):
    """Runs a test twice, with and without our webhooks."""
    return request.getfixturevalue("tenant" if request.param == "webhooks" else "bare_tenant")


@pytest.fixture
def reconfigure(bare_sandbox):
    """`reconfigure(**keys under appwrapper)` restarts the operator for the length of the test."""
    yield lambda **settings: bare_sandbox.start_operator(config={"appwrapper": settings})
    bare_sandbox.start_operator()
