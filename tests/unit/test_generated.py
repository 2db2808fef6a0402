import pytest

from scripts.generate import GENERATED, ROOT


@pytest.mark.parametrize("path", GENERATED)
def test_generated_file_is_current(path):
    assert (ROOT / path).read_text(encoding="utf-8") == GENERATED[path](), "run `make generate`"
