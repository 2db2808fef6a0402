"""A refusal that submission lets pass, as one that may not last, must not fail the job later."""

import asyncio
from unittest.mock import AsyncMock, Mock

import pytest

from kueue_appwrapper.k8s.writes import Create
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.operator.wrappers.writer import Writer
from kueue_appwrapper.validation.dry_runs import DryRun, judge
from tests.builders import service

CASES = {
    "a node port in use": (
        422,
        "nodePort: Invalid value: provided port is already allocated",
        True,
    ),
    "a full ResourceQuota": (403, "exceeded quota: q", True),
    "a ResourceQuota that is not counted yet": (403, "status unknown for quota: q", True),
    "an invalid port": (422, "port: Invalid value: 0: must be between 1 and 65535", False),
}


@pytest.mark.parametrize(("status", "message", "passes"), CASES.values(), ids=CASES)
def test_submission_and_creation_agree(status, message, passes):
    refusal, create = ApiError(status, message), Create(service())
    client = Mock(discover=AsyncMock(), create=AsyncMock(side_effect=refusal))
    client.variant.return_value = client

    outcome = asyncio.run(Writer(client, Mock()).perform("team", [create]))

    assert outcome.refusals[create.ref].retryable is passes
    assert (judge(DryRun("field", service()), refusal) == []) is passes
