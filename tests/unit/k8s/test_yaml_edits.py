import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from kueue_appwrapper.k8s.yaml_edits import rewritten

CASES = {
    "an item goes with its line, and the comments around it stay": (
        'a:\n  # first\n  - "x"\n  - y  # gone\n  # last\n',
        {"a": ["x"]},
        'a:\n  # first\n  - "x"\n  # last\n',
    ),
    "an item is added at its list's indentation, above the next comment": (
        "a:\n    - x # kept\n# about b\nb: 1\n",
        {"a": ["x", "z"], "b": 1},
        "a:\n    - x # kept\n    - z\n# about b\nb: 1\n",
    ),
    "additions at one place keep their depths": (
        "a:\n  b:\n  - x\n# end",
        {"a": {"b": ["x", "z"], "c": ["d"]}, "e": 1},
        "a:\n  b:\n  - x\n  - z\n  c:\n  - d\ne: 1\n# end\n",
    ),
    "a key is added where the last item goes": (
        "a:\n  b:\n  - x\n  - z\n",
        {"a": {"b": ["x"], "c": 1}},
        "a:\n  b:\n  - x\n  c: 1\n",
    ),
    "a key goes with all below it": ("a:\n  b:\n  - c: 1\n# d\nd: 2\n", {"d": 2}, "# d\nd: 2\n"),
    "a value keeps its comment": ("a: old # why\n", {"a": "new"}, 'a: "new" # why\n'),
    "a list on one line stays on it": ("a: [x] # c\n", {"a": ["x", "z"]}, 'a: ["x", "z"] # c\n'),
    "a null gets a value": ("a:\n# c\nb: 1\n", {"a": ["x"], "b": 1}, 'a: ["x"]\n# c\nb: 1\n'),
    "text that is not ASCII shifts nothing": (
        "# né 🙂\na:\n- x\n- z\n",
        {"a": ["z"]},
        "# né 🙂\na:\n- z\n",
    ),
    "an edit does not reach another key through an anchor": (
        "a: &l\n- x\nb: *l\n",
        {"a": ["x", "z"], "b": ["x"]},
        "a:\n- x\n- z\nb:\n- x\n",
    ),
    "JSON is written afresh": ('{"a": 1}', {"a": 2}, "a: 2\n"),
}


@pytest.mark.parametrize(("text", "wanted", "want"), CASES.values(), ids=CASES)
def test_only_the_lines_that_differ_change(text, wanted, want):
    assert rewritten(text, wanted) == want


KEYS = st.sampled_from("abc")
DOCUMENTS = st.dictionaries(
    KEYS,
    st.recursive(
        st.none() | st.integers(0, 2) | st.sampled_from(["x", "- y", "two\nlines\n", "#"]),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
        max_leaves=6,
    ),
)


@given(DOCUMENTS, DOCUMENTS, st.sampled_from([False, None]))
def test_the_result_always_says_what_was_wanted(old, new, flow):
    assert yaml.safe_load(rewritten(yaml.safe_dump(old, default_flow_style=flow), new)) == new
