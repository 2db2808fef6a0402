"""Other projects' manifests, against the model-labelled verdicts and counts in ../shared."""

import csv
import json

import pytest

from tests.builders import A
from tests.commands import run
from tests.e2e.harness import SHARED

EXPECTED = SHARED / "corpus" / "EXPECTED.tsv"
NO_QUEUE = "metadata.labels[kueue.x-k8s.io/queue-name]"


def _rows():
    if not EXPECTED.exists():
        reason = "needs the folder ../shared, beside the checkout"
        return [pytest.param(None, marks=pytest.mark.skip(reason=reason))]
    lines = (line for line in EXPECTED.read_text().splitlines() if not line.startswith("#"))
    rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    return [pytest.param(row, id=row["file"]) for row in rows]


def expected_counts(row):
    counts = {}
    for entry in row["peak_pods"].split(";"):
        place, _, count = entry.replace("(submitter)", "spec.submitterPodTemplate").partition("=")
        index, _, path = place.rpartition(":")
        counts[int(index or 0), path if index else f"template.{path}"] = int(count)
    return counts


def assert_charged(row, wrapper):
    want = expected_counts(row)
    table = [line.split() for line in run("render", "-", stdin=wrapper).out.splitlines()]
    shown = {cells[2]: int(cells[3]) for cells in table if cells[0].isdecimal()}
    assert shown == {path: count for (_, path), count in want.items()}
    workload = run("render", "-", "-o", "json", stdin=wrapper).json["items"][0]
    members = json.loads(workload["metadata"]["annotations"][A + "podSetMembers"])
    assert {tuple(place) for places in members.values() for place in places} == set(want)
    for pod_set in workload["spec"]["podSets"]:
        assert pod_set["count"] == sum(want[tuple(place)] for place in members[pod_set["name"]])


@pytest.mark.parametrize("row", _rows())
def test_each_manifest_gets_its_expected_verdict_and_pod_counts(row):
    path, verdict = EXPECTED.parent / row["file"], row["verdict"]
    checked, wrapped = run("validate", path, "-o", "json"), run("wrap", path, "--queue", "q")
    findings = checked.json[0]["findings"]
    if verdict == "wrap":
        assert (checked.code, wrapped.code) == (1, 0)
        # The leaders of this one are charged for a GPU that only their workers use.
        unlike = row["file"] == "lws-topology.yaml"
        assert "each is charged as the largest" in wrapped.err if unlike else not wrapped.err
        assert run("validate", "-", stdin=wrapped.out).code == 0
        assert_charged(row, wrapped.out)
    elif verdict in ("reject", "legacy"):
        assert (checked.code, wrapped.code, wrapped.out) == (1, 1, "")
        assert ("MCAD" in checked.out) == ("MCAD" in wrapped.err) == (verdict == "legacy")
    else:
        # A file cannot show its namespace's default queue, so the no-queue warning is ignored.
        oddities = [finding for finding in findings if finding["field"] != NO_QUEUE]
        assert (checked.code, bool(oddities)) == (0, verdict == "accept-warn")
        assert_charged(row, path.read_bytes())
