"""What the offline commands say about a cluster that they cannot ask."""

import pytest

from tests.builders import K, job, resource, wrapper
from tests.commands import run

STEP = {"name": "train", "container": {"image": "python"}}
WORKFLOW = resource("argoproj.io/v1alpha1", "Workflow", "steps", spec={"templates": [STEP]})


def test_an_unknown_kind_with_no_pod_set_is_not_said_to_have_no_pods():
    rendered = run("render", "-", stdin=wrapper("w", WORKFLOW, job()))
    alone = run("wrap", "-", "--queue", "q", stdin=WORKFLOW)

    assert "Workflow steps is charged for no pods" in rendered.out
    for said in (rendered.err, alone.err):
        assert "any pods of it run outside quota: declare their templates in podSets" in said


@pytest.mark.parametrize(("mode", "warnings"), [("auto", 1), ("builtin", 1), ("external", 0)])
def test_validate_warns_of_builtin_mode_unless_the_config_rules_it_out(tmp_path, mode, warnings):
    (config := tmp_path / "config.yaml").write_text(f"kueue: {{mode: {mode}}}")
    partial = job(parallelism=4)
    partial["metadata"]["annotations"] = {K + "job-min-parallelism": "2"}

    checked = run("validate", "-", "--config", config, stdin=wrapper("w", partial))

    assert checked.err.count("in builtin mode") == warnings
