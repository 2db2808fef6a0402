"""Each parser gives the right answer or a ValueError that says what it expected."""

from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kueue_appwrapper.api.annotations import AFTER
from kueue_appwrapper.k8s.indexes import count_indexes, format_indexes, parse_indexes
from kueue_appwrapper.k8s.paths import PathError, format_path, parse_path, value_at
from kueue_appwrapper.k8s.quantities import format_quantity, parse_quantity
from kueue_appwrapper.k8s.times import format_duration, parse_duration
from kueue_appwrapper.k8s.waitfor import parse_wait_for
from kueue_appwrapper.wrap.arrays import parse_array

repeatable = settings(deadline=None, derandomize=True, max_examples=200)

words = st.from_regex(r"[a-zA-Z][a-zA-Z0-9_-]{0,6}", fullmatch=True)
steps = st.lists(words | st.integers(0, 3), max_size=4)
documents = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 5) | st.sampled_from(("", "a", "True")),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=8,
)


def near_misses(*pieces):
    """Text made of a grammar's own pieces gets much further into its parser than noise does."""
    odd = ("", " ", "\n", "\0", "\u0663", "\u00b2", "9" * 5000)
    return st.lists(st.sampled_from(pieces * 3 + odd), max_size=8).map("".join) | st.text()


def holding(value, path):
    for step in reversed(path):
        value = [None] * step + [value] if isinstance(step, int) else {step: value}
    return value


_JSONPATH = ("{", "}", ".a", ".b", "[0]", "[-1]", "[*]", ".*", "['a']", '[?(@.a=="a")]', "=", "\\")
PARSERS = {
    "path": (parse_path, near_misses(".a", ".", "[", "]", "[0]", "-1").map("template".__add__)),
    "duration": (parse_duration, near_misses("1", "0", ".", "-", "+", "h", "m", "s", "d", "e")),
    "indexes": (parse_indexes, near_misses("0", "1", "27", "-", ",")),
    "array": (parse_array, near_misses("0", "1", "27", "999999999", "-", ",", ":", "%")),
    "dependencies": (AFTER.parse, near_misses("a", "a-1", ".", "-", "A", ",", "a," * 60)),
    "quantity": (parse_quantity, near_misses("1", "0", ".", "-", "e", "E", "Gi", "m", "NaN")),
    "condition": (parse_wait_for, near_misses("condition=", "jsonpath=", "=", *_JSONPATH)),
}


@pytest.mark.parametrize(("parse", "texts"), PARSERS.values(), ids=PARSERS)
@repeatable
@given(st.data())
def test_a_refusal_says_what_is_expected(parse, texts, data):
    refusal = None
    try:
        parse(data.draw(texts))
    except ValueError as error:
        refusal = str(error)
    advice = ("such as", "expected", "needs", "use ", "at most")
    assert refusal is None or any(words in refusal for words in advice)


@repeatable
@given(steps)
def test_a_path_reads_back_and_leads_to_its_value(path):
    assert parse_path(format_path(*path)) == tuple(path)
    assert value_at(holding("found", path), format_path(*path)) == "found"


@repeatable
@given(steps, words | st.integers(0, 3), st.sampled_from(("text", 0, [], {}, [None])))
def test_a_path_that_leads_nowhere_names_the_step(path, further, end):
    with pytest.raises(PathError) as refusal:
        value_at(holding(end, path), format_path(*path, further, "more"))
    assert str(refusal.value).endswith(f"nothing at {format_path(*path, further)}")


_SECONDS = {"h": 3600, "m": 60, "s": 1} | {"ms": Fraction(1, 10**3), "us": Fraction(1, 10**6)}
amounts = st.decimals(0, 9999, places=3)


@repeatable
@given(st.lists(st.tuples(amounts, st.sampled_from(list(_SECONDS))), min_size=1, max_size=4))
def test_a_duration_is_the_sum_of_its_parts(parts):
    text = "".join(f"{amount}{unit}" for amount, unit in parts)
    seconds = float(sum(Fraction(amount) * _SECONDS[unit] for amount, unit in parts))
    assert (parse_duration(text), parse_duration(f"-{text}")) == (seconds, -seconds)


@repeatable
@given(st.integers(0, 10**9))
def test_a_duration_reads_back(milliseconds):
    assert parse_duration(format_duration(milliseconds / 1000)) == milliseconds / 1000


@repeatable
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 6))))
def test_overlapping_index_ranges_count_once_and_read_back(spans):
    items = [f"{start}-{start + more}" if more else str(start) for start, more in spans]
    indexes = {index for start, more in spans for index in range(start, start + more + 1)}
    assert count_indexes(*items) == len(indexes)
    for text in (",".join(items), format_indexes(indexes)):
        assert [index for span in parse_indexes(text) for index in span] == sorted(indexes)


@repeatable
@given(
    st.lists(st.tuples(st.integers(0, 99), st.integers(0, 30), st.integers(1, 9)), min_size=1),
    st.none() | st.integers(1, 99),
)
def test_an_array_has_each_index_of_its_ranges_once(spans, limit):
    text = ",".join(f"{start}-{start + more}:{step}" for start, more, step in spans)
    indexes = {start + n for start, more, step in spans for n in range(more + 1) if n % step == 0}
    assert parse_array(f"{text}%{limit}" if limit else text) == (sorted(indexes), limit)


@repeatable
@given(st.integers(0, 110), st.sampled_from((",", ", ", " ,\n", ",,")), st.integers(1, 3))
def test_dependencies_are_counted_without_blanks_or_repeats(count, separator, repeats):
    names = tuple(f"job-{number}" for number in range(count))
    text = separator.join(names * repeats) + separator
    if count <= 100:
        assert AFTER.parse(text) == names
    else:
        with pytest.raises(ValueError, match="up to 100"):
            AFTER.parse(text)


_SCALES = {"": 1, "m": Fraction(1, 1000), "k": 10**3, "G": 10**9, "E": 10**18, "Ki": 2**10}
_SCALES |= {"Gi": 2**30, "Ei": 2**60, "e3": 10**3, "E-2": Fraction(1, 100)}


@repeatable
@given(amounts, st.sampled_from(list(_SCALES)))
def test_a_quantity_is_its_number_times_its_suffix(amount, suffix):
    exact = Fraction(amount) * _SCALES[suffix]
    capped = min(exact, 2**63 - 1) if suffix.endswith("i") else exact
    assert parse_quantity(f"{amount}{suffix}") == capped


@repeatable
@given(st.sampled_from(("cpu", "memory")), amounts, st.sampled_from((1, 2**10, 2**30, 10**9)))
def test_a_quantity_reads_back(resource, amount, scale):
    assert parse_quantity(format_quantity(resource, amount * scale)) == amount * Decimal(scale)


@repeatable
@given(words, st.sampled_from(("True", "False", "Unknown")), st.sampled_from(("", "true", "False")))
def test_a_condition_holds_only_with_the_status_asked_for(kind, status, asked):
    live = {"status": {"conditions": [{"type": kind, "status": status}]}}
    suffix = f"={asked}" if asked else ""
    expected = status.lower() == (asked or "true").lower()
    assert parse_wait_for(f"condition={kind.upper()}{suffix}").holds(live) == expected
    assert not parse_wait_for(f"condition={kind}x{suffix}").holds(live)


@repeatable
@given(steps, words | st.integers() | st.booleans())
def test_a_jsonpath_holds_only_for_the_value_at_its_end(path, value):
    live = holding(value, ["status", *path])
    test = "jsonpath={" + format_path("status", *path).removeprefix("template") + "}"
    text = value if isinstance(value, str) else str(value).lower()
    assert parse_wait_for(test).holds(live)
    assert parse_wait_for(f"{test}={text}").holds(live)
    assert not parse_wait_for(f"{test}={text}x").holds(live)


_VALID_STEPS = (".a", ".b", "[0]", "[-1]", "[*]", ".*", "['a']", '[?(@.a=="a")]', "[?(@.b.a!=1)]")


@repeatable
@given(st.lists(st.sampled_from(_VALID_STEPS), max_size=4), documents)
def test_a_value_matches_only_where_something_is_found_in_any_status(path, status):
    test, live = "jsonpath={.status" + "".join(path) + "}", {"status": status}
    assert parse_wait_for(f"{test}=a").holds(live) <= parse_wait_for(test).holds(live)
