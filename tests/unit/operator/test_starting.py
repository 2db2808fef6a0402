"""Flags, config files, logs and supervision."""

import asyncio
import json
import logging

import pytest
import yaml

from kueue_appwrapper.k8s.addresses import Address
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.operator.logs import JsonFormatter
from kueue_appwrapper.operator.tasks import together
from tests.builders import resource
from tests.commands import run

BAD_FLAGS = {
    "--controllers=appwraper": "is no controller",
    "--controllers=nodes": "list both or neither",
    "--webhook-bind-address=9443": "is no address",
    "--metrics-bind-address=:70000": "is no address",
}


@pytest.mark.parametrize(("flag", "words"), BAD_FLAGS.items())
def test_a_bad_flag_is_rejected_with_the_reason(flag, words):
    result = run("run", "--kubeconfig=/nonexistent", flag)
    assert result.code == 2
    assert words in result.err


@pytest.mark.parametrize("text", [":9443", "127.0.0.1:1", "[::1]:65535"])
def test_an_address_is_read_back_as_it_was_given(text):
    assert str(Address.parse(text)) == text


def show_config(tmp_path, text):
    (tmp_path / "config.yaml").write_text(text)
    return run("config", "--config", tmp_path / "config.yaml")


GIVEN = "appwrapper: {faultTolerance: {resetPause: 5000000000, retryLimt: 1}}"
IN_A_CONFIG_MAP = yaml.safe_dump(resource("v1", "ConfigMap", "c", data={"any": GIVEN}))


@pytest.mark.parametrize("text", [GIVEN, IN_A_CONFIG_MAP], ids=["bare", "in a ConfigMap"])
def test_config_is_merged_over_the_defaults_and_can_be_read_again(tmp_path, text):
    result = show_config(tmp_path, text)
    tolerance = yaml.safe_load(result.out)["appwrapper"]["faultTolerance"]
    assert (tolerance["resetPause"], tolerance["retryLimit"]) == ("5s", 3)
    assert "did you mean retryLimit?" in result.err
    assert show_config(tmp_path, result.out).out == result.out


BAD_CONFIGS = {
    "{": "is not YAML",
    "&a {appwrapper: *a}": "contains itself",
    "kueue: {mode: both}": "kueue.mode",
    "appwrapper: {podGroup: {default: yunikorn}}": "appwrapper.podGroup.default",
    "controllerManager: {health: {bindAddress: http}}": "controllerManager.health.bindAddress",
    "{kind: ConfigMap, data: {a: '', b: ''}}": "exactly one key",
}


@pytest.mark.parametrize(("text", "words"), BAD_CONFIGS.items())
def test_a_bad_config_is_rejected_with_the_reason(tmp_path, text, words):
    result = show_config(tmp_path, text)
    assert (result.code, result.out) == (1, "")
    assert words in result.err


def logged(message, problem=None, **extra):
    exc_info = (type(problem), problem, None) if problem else None
    record = logging.getLogger("a").makeRecord("a", 40, "", 0, message, (), exc_info, extra=extra)
    return JsonFormatter().format(record)


def test_a_log_entry_is_one_line_with_its_extras():
    line = logged("one\ntwo\x1b", wrapper="team/w")
    assert line.isprintable()
    assert json.loads(line).items() >= {"level": "error", "wrapper": "team/w"}.items()


@pytest.mark.parametrize(
    "problem",
    [ValueError("hunter2"), ApiError(422, "hunter2"), ExceptionGroup("", [ValueError("hunter2")])],
)
def test_an_error_that_may_quote_a_template_is_logged_by_its_type(problem):
    assert json.loads(logged("failed", problem))["error"] in ("ValueError", "ApiError: HTTP 422")


async def dies():
    raise KeyError


async def returns():
    pass


@pytest.mark.parametrize(("task", "raised"), [(dies, KeyError), (returns, RuntimeError)])
def test_a_task_that_ends_stops_the_others_and_raises(task, raised):
    stopped = []

    async def endless():
        try:
            await asyncio.Event().wait()
        finally:
            stopped.append(True)

    async def supervise():
        with pytest.raises(raised):
            await together(endless(), task())
        return list(stopped)

    assert asyncio.run(supervise()) == [True]
