import codecs
import json
import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kueue_appwrapper.files.documents import read_documents
from kueue_appwrapper.files.errors import FileError
from kueue_appwrapper.files.text import MAX_FILE_BYTES
from kueue_appwrapper.files.write import as_json, as_yaml
from tests.scalars import HEAD, READINGS

CLEAN = "kind: Job\nmetadata:\n  name: café\nscript: |\n  a\n  b\n"
JOB = {"kind": "Job", "metadata": {"name": "café"}, "script": "a\nb\n"}


def documents(data, warn=lambda line, message: None):
    return read_documents(data.encode() if isinstance(data, str) else data, "file", warn)


def read(data):
    return [document.manifest for document in documents(data)]


@pytest.mark.parametrize(("text", "want"), READINGS.items(), ids=READINGS)
def test_values_are_read_as_kubectl_reads_them(text, want):
    assert repr(read(f"{HEAD}x: {text}\n")[0]["x"]) == repr(want)


SAVED = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "a BOM": codecs.BOM_UTF8 + CLEAN.encode(),
    "PowerShell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-le"),
    "UTF-32": CLEAN.encode("utf-32"),
    "empty documents": f"---\n# nothing\n---\n{CLEAN}---\n{{}}\n---\n...\n",
    "a BOM after a separator": f"---\n\ufeff{CLEAN}",
    "another encoding in a comment": b"# caf\xe9\n" + CLEAN.encode(),
    "JSON with tabs": json.dumps(JOB, indent="\t"),
    "a JSON array": json.dumps([JOB]),
    "JSON with a trailing comma": json.dumps(JOB)[:-1] + ",}",
    "a List": as_yaml({"kind": "List", "items": [JOB]}),
    "nested Lists": as_json({"kind": "List", "items": [{"kind": "List", "items": [JOB]}]}),
    "an empty List": f"kind: List\nitems:\n---\n{CLEAN}",
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_encoding_and_layout_do_not_change_the_objects_read(data):
    assert read(data) == [JOB]


def test_json_documents_may_follow_each_other():
    assert read('{"a": "\\ud83d\\ude00"}\n{"a": 1e3}') == [{"a": "😀"}, {"a": 1000}]


def test_a_typed_list_gives_its_items_their_kind():
    found = read("apiVersion: batch/v1\nkind: JobList\nitems: [{spec: {}}]")
    assert found == [{"apiVersion": "batch/v1", "kind": "Job", "spec": {}}]


def test_an_alias_is_a_copy():
    (found,) = read("a: &a {b: 1}\nc: *a")
    found["a"]["b"] = 2
    assert found["c"] == {"b": 1}


def test_a_merge_that_overrides_a_written_key_warns():
    lines = []
    documents("a: 1\n<<: {a: 2}", lambda line, message: lines.append(line))
    assert lines == [1]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))
LADDER = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(300))
REFUSED = {
    "a tab": ("a:\n  b: 1\n\tc: 2\n", 3, "tab"),
    "a tab before a first key": ("a:\n\tb: 1\n", 2, "tab"),
    "a duplicate key": ("a: 1\nb: 2\na: 3\n", 3, "also on line 1"),
    "a duplicate key in JSON": ('{"a": 1,\n"a": 2}', 2, "also on line 1"),
    "a no-break space": ("a:\n\u00a0\u00a0b: 1\n", 2, "U+00A0"),
    "a no-break space after a key": ("a:\n  b:\u00a0c\n", 2, "U+00A0"),
    "a Markdown fence": ("\n```yaml\na: 1\n```", 2, "cannot start with ```"),
    "a comment in JSON": ('// note\n{"a": 1}', 1, "cannot start with //"),
    "a control character": ("é: 1\nb: \x1a\n", 2, "U+001A"),
    "another encoding": (b"a: 1\nb: caf\xe9\n", 2, "UTF-8"),
    "bad indentation": ("a:\n    b: 1\n  c: 2\n", 3, "indentation"),
    "broken JSON": ('{"a": 1\n"b": 2}', 2, "not JSON"),
    "a Helm template": ("a: 1\nb: {{ .Values.b }}\n", 2, "render the template"),
    "a glob": ("a: 1\nb: *txt\n", 2, "quotes"),
    "an alias of itself": ("a: &a [*a]", 1, "complete &a"),
    "an anchor in another document": ("a: &a 1\n---\nb: *a", 3, "in this document"),
    "a merge of a number": ("a: 1\n<<: 1", 2, "needs a map"),
    "infinity": ("a: .inf", 1, "infinite"),
    "NaN in JSON": ('{"a": NaN}', 1, "infinite"),
    "a wrong tag": ("a: !!int x", 1, "!!int"),
    "prose": ("Some notes.", 1, "Kubernetes object"),
    "an alias bomb": (BOMB, 17, "aliases written out"),
    "a bomb of long text": (f"a: &a {'x' * 2**20}\nb: [{'*a,' * 9}]", 2, "aliases written out"),
    "deep nesting": ("a: " + "[" * 5000, 1, "nest"),
    "deep nesting by aliases": (LADDER, 200, "nested deeper"),
    "deep JSON": ('{"a":' * 100_000, 1, "nested"),
    "a huge file": (b"#" * (MAX_FILE_BYTES + 1), 1, "8 MiB"),
}


@pytest.mark.parametrize(("data", "line", "words"), REFUSED.values(), ids=REFUSED)
def test_a_bad_file_is_refused_with_the_line_of_its_error(data, line, words):
    with pytest.raises(FileError) as raised:
        read(data)
    assert words in raised.value.message
    assert raised.value.line == line


LINED = """\
# A comment
base: &base
  image: x
metadata:
  annotations:
    a: "1"
    a.b/c: "2"
spec:
  items:
  - name: first
  - <<: *base
    name: second
"""
LINES = {
    "metadata.annotations[a.b/c]": 7,
    "metadata.annotations[a]": 6,
    "metadata.annotations[ab]": 5,
    "spec.items[1].name": 12,
    "spec.items[1].image": 3,
    "spec.items[0].absent.further": 10,
    "kind": 2,
    "": 2,
}


@pytest.mark.parametrize(("field", "line"), LINES.items(), ids=LINES)
def test_a_field_is_reported_at_its_own_or_nearest_written_line(field, line):
    assert documents(LINED)[0].line_of(field) == line


TRICKY = st.sampled_from([*READINGS, "---", "a\n---\nb\n", " a\n", "\x1b[2J", "\u00a0", "\x85"])
TEXTS = st.text() | TRICKY
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES, st.sampled_from([as_yaml, as_json]), st.sampled_from(["utf-8-sig", "utf-16"]))
def test_what_is_written_is_read_back_and_holds_no_escape(value, write, encoding):
    text = write({"x": value})
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)
    assert read(text.replace("\n", "\r\n").encode(encoding)) == [{"x": value}]


WORDS = '  ;a: ;- ;&a ;*a;<<: ;!!int ;!!binary ;---\n;kind: List\n;items: ;{"a":;1e999;é;\\ud800'
PIECES = st.sampled_from([*"{}[]:,-?|>\"'#\t\n\\%", *WORDS.split(";"), "%YAML 1.2\n"])


@given(st.binary(max_size=40) | st.lists(PIECES, max_size=14).map("".join))
def test_any_input_gives_objects_or_a_file_error(data):
    with suppress(FileError):
        assert all(isinstance(manifest, dict) for manifest in read(data))
