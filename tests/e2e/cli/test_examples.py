"""The examples, on simulated nodes. `custom-kind.yaml` has no CRD, and is only validated."""

from kueue_appwrapper.files.documents import read_documents
from tests.commands import run
from tests.e2e.harness import ROOT

EXAMPLES = ROOT / "examples"


def test_the_examples_run_to_their_verdicts(tenant, cli, needs, kueue_mode):
    needs("podgroups.scheduling.volcano.sh")
    referring = {"pod-template-ref": "shared-shape"} if kueue_mode == "external" else {}
    for name in ("job", "retry", "indexed-pods", "gang", *referring):
        for document in read_documents((EXAMPLES / f"{name}.yaml").read_bytes(), name, print):
            tenant.create(document.manifest, strict=True)
    wrapped = run("wrap", EXAMPLES / "training.yaml", "--queue", tenant.queue, "-o", "json")
    tenant.create(wrapped.json, strict=True)
    for name in ("hello", "sweep", "together", "train", *referring.values()):
        assert cli("wait", name, "--timeout", "60s")[:2] == (0, f"AppWrapper {name} succeeded\n")
    failed = cli("wait", "doomed", "--timeout", "60s", "-o", "json")
    assert (failed.code, failed.json["phase"], failed.json["retries"]) == (1, "Failed", 1)
    assert "has already failed" in cli("suspend", "doomed").err
