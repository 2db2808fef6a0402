import pytest
import yaml

from kueue_appwrapper.api.config import ConfigError, parse_config
from kueue_appwrapper.api.policy import policy_of
from scripts.crd import custom_resource_definition
from tests.builders import ours
from tests.unit.situations import settings

POLICIES = [
    ({}, "retry_pause", 90),
    ({"warmupGracePeriodDuration": "1h30m"}, "warmup_grace", 5400),
    ({"warmupGracePeriodDuration": "100h"}, "warmup_grace", 24 * 3600),
    ({"failureGracePeriodDuration": "-5s"}, "failure_grace", 0),
    ({"failureGracePeriodDuration": "1d"}, "failure_grace", 60),
    ({"successTTLDuration": "100h"}, "success_ttl", 100 * 3600),
    ({"successTTLDuration": "200h"}, "success_ttl", 168 * 3600),
    ({"successTTLDuration": "0"}, "success_ttl", 168 * 3600),
    ({"retryLimit": "0"}, "retry_limit", 0),
    ({"terminalExitCodes": "1, 2,x,3"}, "terminal_codes", {1, 3}),
    ({}, "delete_after_success", None),
    ({"deleteAfterFailureDuration": "0s"}, "delete_after_failure", 0),
]


@pytest.mark.parametrize(("annotations", "field", "want"), POLICIES)
def test_annotations_override_defaults_and_are_capped_by_ceilings(annotations, field, want):
    assert getattr(policy_of(ours(**annotations), settings()), field) == want


def test_durations_are_nanoseconds_or_text_and_taints_overlay_by_resource():
    taint = {"key": "a", "value": "b", "effect": "NoExecute"}
    periods = {"resetPause": 5_000_000_000, "failureGracePeriod": "90s"}

    config = settings(
        faultTolerance=periods, autopilot={"resourceTaints": {"amd.com/gpu": [taint]}}
    )

    assert (config.fault_tolerance.reset_pause, config.fault_tolerance.failure_grace_period) == (
        5,
        90,
    )
    assert list(config.autopilot.resource_taints) == ["nvidia.com/gpu", "amd.com/gpu"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"resetPause": "2d"}, "appwrapper.faultTolerance.resetPause: expected a duration such as"),
        ({"resetPause": "25h"}, r"resetPause \(25h\) is above gracePeriodCeiling \(24h\)"),
        ({"admissionGracePeriod": "6m"}, r"admissionGracePeriod \(6m\) is above warmupGracePeriod"),
        ({"successTTLCeiling": 0}, "successTTLCeiling must be above 0"),
    ],
)
def test_a_bad_config_is_refused_exactly(values, message):
    with pytest.raises(ConfigError, match=message):
        settings(faultTolerance=values)


def test_the_printed_config_reads_back_as_itself():
    config, _ = parse_config({"appwrapper": {"faultTolerance": {"resetPause": "1.5s"}}})

    assert parse_config(config.dump()) == (config, [])


NO_RULES = ("description", "x-kubernetes-map-type")
NESTED = ("properties", "items", "additionalProperties")


def narrower(ours_, theirs, path=""):
    """Where our schema would refuse or drop something that upstream's takes."""
    for key, value in ours_.items():
        if key == "required":
            yield from (f"{path} requires {name}" for name in set(value) - set(theirs.get(key, ())))
        elif key == "x-kubernetes-validations":
            # A rule about the old object only limits edits, as upstream's webhook does.
            yield from (f"{path} has {r['rule']}" for r in value if "oldSelf" not in r["rule"])
        elif (path, key) == (".status", "default"):
            continue  # It fills in a status that is absent, and so refuses nothing.
        elif key not in (*NO_RULES, *NESTED) and theirs.get(key) != value:
            yield f"{path} has {key}"
    for key in ("items", "additionalProperties"):
        if key in theirs:
            yield from narrower(ours_[key], theirs[key], f"{path}[]")
    for name, schema in theirs.get("properties", {}).items():
        yield from narrower(ours_["properties"][name], schema, f"{path}.{name}")


def test_our_crd_accepts_everything_that_upstreams_does(shared):
    theirs = yaml.safe_load(
        (shared / "crds" / "workload.codeflare.dev_appwrappers.yaml").read_text()
    )
    (mine,), (upstream,) = (
        crd["spec"]["versions"] for crd in (custom_resource_definition(), theirs)
    )

    assert (
        list(narrower(mine["schema"]["openAPIV3Schema"], upstream["schema"]["openAPIV3Schema"]))
        == []
    )
    assert custom_resource_definition()["spec"]["names"] == theirs["spec"]["names"]


@pytest.mark.parametrize(
    ("key", "hint"),
    [
        ("retrylimit", ": did you mean retryLimit?"),
        ("retryPausePeriod", ": did you mean resetPause?"),
        ("forcefulDeletionGracePeriodDuration", ": did you mean deletionGracePeriod?"),
        ("successTTL", ": did you mean successTTLCeiling?"),
        ("defaultQueueName", ": did you mean appwrapper.defaultQueueName?"),
        ("coolDownPeriod", "no effect"),
    ],
)
def test_an_unknown_config_key_is_hinted_at_the_key_that_was_meant(key, hint):
    (warning,) = parse_config({"appwrapper": {"faultTolerance": {key: 1}}})[1]
    assert warning.endswith(hint)
