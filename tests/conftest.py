"""Options and fixtures for every test. Those that need a cluster are in `e2e/conftest.py`."""

import pytest

from tests.e2e.harness import SHARED

pytest_plugins = ["tests.e2e.harness.shared_sandbox"]


@pytest.fixture(scope="session")
def shared():
    """The folder `../shared`, which holds other projects' real CRDs and manifests."""
    if not SHARED.is_dir():
        pytest.skip("needs the folder ../shared, beside the checkout")
    return SHARED
