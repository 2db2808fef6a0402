"""`tests/e2e/cli/test_examples.py` also runs those that the sandbox can."""

import pytest

from tests.commands import run
from tests.e2e.harness import ROOT

EXAMPLES = ROOT / "examples"
PLAIN = EXAMPLES / "training.yaml"


@pytest.mark.parametrize(
    "path", sorted(set(EXAMPLES.glob("*.yaml")) - {PLAIN}), ids=lambda path: path.name
)
def test_an_example_is_valid_with_no_warning(path):
    for command in ("validate", "render"):
        ran = run(command, path)
        if (command, path.stem) == ("validate", "pod-template-ref"):
            (warning,) = ran.err.splitlines()
            assert (ran.code, "external mode" in warning) == (0, True)
        else:
            assert (ran.code, ran.err) == (0, "")


def test_the_plain_manifests_wrap():
    wrapped = run("wrap", PLAIN, "--queue", "user-queue")
    assert "Deployment dashboard never finishes" in wrapped.err
    assert run("validate", "-", stdin=wrapped.out) == (0, "<stdin>: train is valid\n", "")
