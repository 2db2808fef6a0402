"""A Kueue that the user supplies is checked before anything starts."""

import pytest

from kueue_appwrapper.sandbox import launch
from kueue_appwrapper.sandbox.errors import SandboxError
from kueue_appwrapper.sandbox.options import Options

CASES = {
    "no right to run": (0o644, "", "kueue is not a program"),
    "no manifests": (0o755, None, "cannot read .*manifests.yaml"),
    "not YAML": (0o755, "a: [", "cannot read .*manifests.yaml"),
    "not objects": (0o755, "- a", "other than Kubernetes objects"),
    "not Kueue's": (0o755, "{kind: Namespace, metadata: {name: a}}", "lacks CustomResourceDef"),
}


@pytest.mark.parametrize(("mode", "manifests", "error"), CASES.values(), ids=CASES)
def test_a_bad_folder_is_refused(tmp_path, mode, manifests, error):
    (tmp_path / "kueue").touch(mode)
    if manifests is not None:
        (tmp_path / "manifests.yaml").write_text(manifests)

    with pytest.raises(SandboxError, match=error):
        launch.up(tmp_path / "sandbox", Options(kueue_release=tmp_path))

    assert not (tmp_path / "sandbox").exists()
