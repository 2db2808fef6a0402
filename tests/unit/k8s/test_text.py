"""Control characters from a container or a file reach no terminal."""

import yaml

from kueue_appwrapper.api.status import Status
from kueue_appwrapper.files.write import as_yaml
from kueue_appwrapper.k8s.pods import pod_of

HOSTILE = "a\x1b[2Jb\u202ec\x85\x07\U000e0001é"


def test_yaml_escapes_them_and_reads_back_the_same():
    value = {HOSTILE: [HOSTILE, f"two\n{HOSTILE}", "é"]}
    assert as_yaml(value).replace("\n", "").isprintable()
    assert "- é" in as_yaml(value)
    assert yaml.safe_load(as_yaml(value)) == value


def test_the_status_holds_none_but_keeps_a_logs_lines():
    ended = {"terminated": {"exitCode": 1, "message": f"first\r\n\t{HOSTILE}"}}
    status = {"phase": "Failed", "containerStatuses": [{"name": "main", "state": ended}]}
    failure = pod_of({"metadata": {"name": "p"}, "status": status}).failure
    assert str(failure).isprintable()
    assert failure.log == "first\n\ta\\x1b[2Jb\\u202ec\\x85\\x07\\U000e0001é"
    assert Status().set("Unhealthy", True, "Failed", HOSTILE, 0).message("Unhealthy").isprintable()
