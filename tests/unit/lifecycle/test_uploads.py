"""When an AppWrapper whose upload was never completed fails."""

import pytest

from kueue_appwrapper.k8s.times import format_time
from tests.builders import job, wrapper
from tests.unit.situations import NOW, settled, waiting


def aged(seconds, **annotations):
    manifest = wrapper("w", job(), **annotations)
    manifest["metadata"]["creationTimestamp"] = format_time(NOW - seconds)
    return manifest


CASES = {
    "an upload within its term waits": (aged(80, hold="true", uploadingFor="90s"), "Suspended"),
    "one beyond it fails": (aged(99, hold="true", uploadingFor="90s"), "Failed"),
    "also if its hold was lifted": (aged(99, uploadingFor="90s"), "Failed"),
    "a user's own hold lasts": (aged(9999, hold="true"), "Suspended"),
}


@pytest.mark.parametrize(("manifest", "want"), CASES.values(), ids=CASES)
def test_phase(manifest, want):
    assert settled(waiting(manifest)).status.phase == want


def test_it_is_looked_at_again_when_its_term_ends():
    assert settled(waiting(aged(80, hold="true", uploadingFor="90s"))).wake_at == NOW + 11
