"""`usage --prometheus` against a real Prometheus, whose past the ledger has filled in."""

import struct
import subprocess
from contextlib import closing
from datetime import UTC, datetime
from http.client import HTTPConnection

import pytest

from kueue_appwrapper.api.status import Usage
from kueue_appwrapper.api.usage import COUNTED_METRIC, USAGE_METRIC
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.lifecycle.ledger import Balance, Ledger
from kueue_appwrapper.sandbox.ports import free_block
from tests.commands import run
from tests.e2e.harness import wait_for
from tests.e2e.harness.programs import program

pytestmark = pytest.mark.xdist_group("bills")

HOUR, GPU = 3600, "nvidia.com/gpu"
MAY = datetime(2025, 5, 1, tzinfo=UTC).timestamp()
JOBS = {
    # A user's name, and the hours from the border at which the job starts and is deleted.
    "ann": (-9, 4, {"a100": {GPU: "8", "cpu": "2"}}),
    "007": (-1.5, -1.49, {"a100": {GPU: "1"}}),
    "=cmd()": (-6, -5, {"npu": {"example.com/npu": "4"}}),
}


def samples(began, jobs):
    """Yield a minute's samples after another. Prometheus is down for four hours at the border."""
    ledger = Ledger(Balance.begun(began))
    for now in range(int(began), int(MAY + 6 * HOUR), 12):
        for user, (start, end, flavors) in jobs.items():
            if now == round(MAY + start * HOUR):
                time, shares = format_time(now), {"example.com/npu": 0.5}
                usage = Usage(began=time, since=time, flavors=flavors, gpus_per_unit=shares)
                ledger.note(user, "team", user, "q", usage, now)
            if now == round(MAY + end * HOUR):
                ledger.settle(user, now)
        if now % 60 == 0 and abs(now - MAY) > 2 * HOUR:
            balance = ledger.balance(now)
            own = {"ledger": balance.ledger}
            yield metric(COUNTED_METRIC, own, now, now)
            for name, share in balance.gpus_per_unit.items():
                yield metric("appwrapper_gpus_per_unit", own | {"resource": name}, share, now)
            for month, account, seconds in balance.totals:
                yield metric(USAGE_METRIC, own | account._asdict() | {"month": month}, seconds, now)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(tag, content):
    return bytes([tag << 3 | 2]) + varint(len(content)) + content


def metric(name, labels, value, time):
    """Return the time, and the sample in the protobuf of a remote write."""
    pairs = sorted({"__name__": name, **labels}.items())
    series = b"".join(field(1, field(1, k.encode()) + field(2, v.encode())) for k, v in pairs)
    sample = struct.pack("<BdB", 9, value, 16) + varint(time * 1000)
    return time, field(1, series + field(2, sample))


def as_snappy(data):
    """One literal, with no compression."""
    return varint(len(data)) + struct.pack("<BI", 63 << 2, len(data) - 1) + data


@pytest.fixture(scope="module")
def usage(tmp_path_factory):
    """Two clusters share the Prometheus, and ann has a job on each."""
    folder, address = tmp_path_factory.mktemp("bills"), f"127.0.0.1:{free_block()}"
    other = {"ann": (-4, -3, JOBS["ann"][2])}
    past = [*samples(MAY - 10 * HOUR, JOBS), *samples(MAY - 5 * HOUR, other)]
    body = as_snappy(b"".join(sample for _, sample in sorted(past)))
    (folder / "config").write_text("{}")
    line = [
        program("prometheus"),
        f"--config.file={folder}/config",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address={address}",
        "--web.enable-remote-write-receiver",
    ]

    def usage(*flags, path=""):
        return run("usage", "--prometheus", f"http://{address}{path}", *flags)

    with subprocess.Popen(line, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: "has no usage" in usage().err, "Prometheus")
            with closing(HTTPConnection(address)) as link:
                link.request("POST", "/api/v1/write", body)
                assert (reply := link.getresponse()).status == 204, reply.read()
            yield usage
        finally:
            server.kill()


PERIODS = {
    "a month has what ran while Prometheus was down": (
        ["--month=2025-04"],
        {"ann": 8 * (9 + 1), "=cmd()": 2, "007": 0.01},
    ),
    "the next has the rest of the job that crosses the border": (["--month=2025-05"], {"ann": 32}),
    "a period may begin and end between two scrapes": (
        ["--since=2025-04-30T18:30:36", "--until=2025-05-01T05:00:36+02:00"],
        {"ann": 8 * (8.5 + 1), "=cmd()": 0.98, "007": 0.01},
    ),
    "a namespace sees only its own": (["--month=2025-04", "-n", "other"], {}),
}


@pytest.mark.parametrize(("flags", "want"), PERIODS.values(), ids=PERIODS)
def test_gpu_hours(usage, flags, want):
    rows = usage(*flags, "-ojson").json
    assert {row["user"]: row["gpuHours"] for row in rows} == pytest.approx(want)


def test_names_stay_text_in_a_spreadsheet(usage):
    assert usage("--month=2025-04", "--by=user", "--by=flavor", "-ocsv").out.splitlines() == [
        "user,flavor,gpuHours,cpuHours",
        "ann,a100,80.000000,20.000000",
        "'=cmd(),npu,2.000000,0.000000",
        "'007,a100,0.010000,0.000000",
    ]


DOUBTS = {
    "a ledger that began late": (["--month=2025-04"], 0, "begins only at 2025-04-30T14:00:00Z"),
    "one that ended early": (["--month=2025-05"], 0, "only until 2025-05-01T05:59:00Z"),
    "a border in an outage": (
        ["--since=2025-04-30T23:30"],
        0,
        "no samples around 2025-04-30T23:30",
    ),
    "a month with no samples": (["--month=2025-01"], 1, "has no usage for that time"),
    "a malformed month": (["--month=2025-13"], 2, "such as 2026-12"),
    "a month to come": (["--month=2999-01"], 2, "begins at 2999-01-01"),
    "two periods": (["--month=2025-04", "--since=1h"], 2, "cannot be combined"),
    "an unknown grouping": (["--by=team"], 2, "user, queue, namespace, flavor"),
}


@pytest.mark.parametrize(("flags", "code", "words"), DOUBTS.values(), ids=DOUBTS)
def test_it_says_what_it_cannot_know(usage, flags, code, words):
    ran = usage(*flags)
    assert (ran.code, words in ran.err) == (code, True), ran.err


def test_a_wrong_url_is_an_error(usage):
    assert "HTTP 404: is that its URL" in usage(path="/elsewhere").err
    assert "expected a URL" in run("usage", "--prometheus", "prometheus:9090").err
