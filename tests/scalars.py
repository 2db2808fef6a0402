"""YAML values, and what kubectl makes of them. An end-to-end test asks the real kubectl."""

TEXT = [
    *("oN", "tRue", "nULL", "_1", "._5", ".e3", "1e", "0x", "0.1.2", "+inf", "=", "<<", "1e400"),
    *("1:30", "190:20:30", "2024-01-02", "2024-01-02T03:04:05Z", "2024-1-2 3:04:05", "500m"),
]
READINGS = {
    **{text: text for text in TEXT},
    **dict.fromkeys(("on", "On", "y", "yes", "TRUE", '!!bool "yes"'), True),
    **dict.fromkeys(("off", "N", "no", "False"), False),
    **dict.fromkeys(("~", "Null", ""), None),
    **dict.fromkeys(("1e3", "1E3", "1_000", "01750", "0o1750", "0x3E8", "+1000.0"), 1000),
    "0755": 493,
    "089": 89,
    "-0b11": -3,
    "-.5": -0.5,
    "1e-7": 1e-7,
    "1__0.5": 10.5,
    "9223372036854775807": 2**63 - 1,
    "123456789012345678901234": 1.2345678901234569e23,
    "'on'": "on",
    "!!str 1": "1",
    '!!int "1"': 1,
    "!other 1": "1",
    "!!binary aGk=": "hi",
    "{on: a, 0x10: b, 1e3: c, 1.23456789: d}": {
        "true": "a",
        "16": "b",
        "1000": "c",
        "1.2345679": "d",
    },
    "{<<: [{a: 1}, {a: 2, b: 2}], b: 3}": {"a": 1, "b": 3},
    "{a: 2, <<: {a: 1}}": {"a": 1},
    '{"<<": 1}': {"<<": 1},
    "[&a 1, &a 2, *a]": [1, 2, 2],
}
HEAD = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\n"
