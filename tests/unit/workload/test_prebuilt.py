"""Who may run with a Workload that a MultiKueue manager has made."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.model import Lookups
from kueue_appwrapper.workload.kueue import KueueSettings, Mode
from kueue_appwrapper.workload.view import workload_of
from tests.builders import prebuilt_workload, wrapper
from tests.unit.situations import waiting, with_workload

ADOPTERS = {
    "that manager's copy": ({keys.ORIGIN_LABEL: "hub"}, True),
    "another manager's copy": ({keys.ORIGIN_LABEL: "other"}, False),
    "a user's AppWrapper": ({}, False),
}


@pytest.mark.parametrize(("labels", "adopts"), ADOPTERS.values(), ids=ADOPTERS)
def test_who_adopts_it(labels, adopts):
    manifest = wrapper("w", labels={keys.PREBUILT_LABEL: "theirs"} | labels)
    theirs = prebuilt_workload("theirs", manifest)
    theirs["metadata"]["labels"] = {keys.ORIGIN_LABEL: "hub"}
    observed = replace(waiting(manifest), lookups=Lookups(workload_to_adopt=workload_of(theirs)))

    decision = decide(observed)

    assert ("ownerReferences" in str(decision.writes)) == adopts
    assert ("MultiKueue manager hub" in decision.status.message("QuotaReserved")) != adopts


def test_a_users_appwrapper_does_not_start_even_if_kueue_has_given_it_that_workload():
    observed = waiting(
        wrapper("w", labels={keys.PREBUILT_LABEL: "theirs"}), KueueSettings(Mode.BUILTIN)
    )
    observed = with_workload(observed, metadata={"labels": {keys.ORIGIN_LABEL: "hub"}})

    assert decide(observed).status.reason("QuotaReserved") == "PrebuiltWorkloadUnavailable"
