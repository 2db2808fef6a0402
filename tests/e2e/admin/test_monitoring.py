"""A real Prometheus scrapes an operator that has every trouble. The tests run in order."""

import json
import re
import signal
import time
import urllib.parse
import urllib.request
from datetime import UTC, datetime

import pytest
import yaml

from kueue_appwrapper.api.keys import VERSION
from kueue_appwrapper.install.render import config_tree
from kueue_appwrapper.k8s.times import parse_time
from tests.builders import deployment, job, resource, template, wrapper
from tests.commands import run
from tests.e2e.harness import TERMINATION_SECONDS, Tenant, wait_for
from tests.e2e.harness.programs import program
from tests.e2e.wrappers import steps

pytestmark = pytest.mark.xdist_group("monitoring")

OVERLAY, SYSTEM = config_tree() / "overlays" / "monitoring", "appwrapper-system"
(GROUP,) = yaml.safe_load((OVERLAY / "alerts.yaml").read_text())["spec"]["groups"]
PANELS = json.loads((OVERLAY / "dashboard.json").read_text())["panels"]
GPU = 'resource="nvidia.com/gpu"'


def shortened(expression):
    return re.sub("> [69]00$", "> 1", expression).replace("< 300", "< 8")


@pytest.fixture(scope="module")
def box(module_sandbox):
    """The alerts are the shipped ones, with their minutes cut to a second."""
    box = module_sandbox(operator_flags=("--leader-elect",))
    rules = [rule | {"for": "0s", "expr": shortened(rule["expr"])} for rule in GROUP["rules"]]
    target = {
        "job_name": "operator",
        "scheme": "https",
        "honor_labels": True,
        "tls_config": {"insecure_skip_verify": True},
        "bearer_token": yaml.safe_load(box.kubeconfig.read_text())["users"][0]["user"]["token"],
        "static_configs": [
            {"targets": [box.address(f"{name}-metrics")], "labels": {"pod": name}}
            for name in ("operator", "second")
        ],
    }
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(box.write_yaml("alerts.yaml", {"groups": [GROUP | {"rules": rules}]}))],
        "scrape_configs": [target],
    }
    command = [
        program("prometheus"),
        f"--config.file={box.write_yaml('prometheus.yaml', config)}",
        f"--storage.tsdb.path={box.private / 'prometheus'}",
        f"--web.listen-address={box.address('prometheus')}",
    ]
    box.process("prometheus").define(command).start()
    box.process("prometheus").wait_until(lambda: query(box, "up == 1"), "scrape the operator")
    return box


@pytest.fixture(scope="module")
def team(box):
    """One job has failed, one waits, one runs with no queue, and one uses 1 of its 4 GPUs."""
    team = Tenant(box.client)
    team.create(wrapper("failed", job("a", template("exit 1"), backoffLimit=0), retryLimit=0))
    unpullable = template(gpus=3)
    unpullable["spec"]["containers"][0]["image"] = "no-such-image"
    team.create(wrapper("idle", deployment("b", template(gpus=1)), job("c", unpullable)))
    steps.running_pods(team, "idle", 1)
    team.create(wrapper("waiting", job("d", template(gpus=8))))
    team.create(wrapper("unqueued", job("e", template(gpus=2)), queue=None))
    return team


def query(box, text):
    url = f"http://{box.address('prometheus')}/api/v1/query?query={urllib.parse.quote(text)}"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        return [float(each["value"][1]) for each in json.load(reply)["data"]["result"]]


def fires(box, alert, wanted=True):
    firing = f'ALERTS{{alertname="AppWrapper{alert}", alertstate="firing"}}'
    wait_for(lambda: bool(query(box, firing)) is wanted, firing)
    return f"AppWrapper{alert}"


def doctor(box, *flags):
    return run("doctor", "-o", "json", "--kubeconfig", box.kubeconfig, *flags).json


def finds(box, code, words, *flags):
    def check():
        results = doctor(box, *flags)["results"]
        assert [r for r in results if r["code"] == code and words in r["message"]], results
        return True

    wait_for(check, code)


def configure(box, text):
    name, data = "appwrapper-operator-config", {"config.yaml": text}
    box.client.within(SYSTEM).apply(resource("v1", "ConfigMap", name, data=data))


def test_the_figures_are_right(box, team):
    queued = f'{{namespace="{team.name}", queue="user-queue", {GPU}}}'
    wanted = {
        f"appwrapper_resources_held{queued}": 4,
        f"appwrapper_resources_running{queued}": 1,
        f"appwrapper_resources_waiting{queued}": 8,
        f'appwrapper_resources_running{{queue="", {GPU}}}': 2,
        f'appwrapper_cluster_queue_quota{{cluster_queue="{team.name}", {GPU}}}': 8,
        f'appwrapper_cluster_queue_reserved{{flavor="{team.name}", {GPU}}}': 4,
        f'appwrapper_cluster_queue_borrowed{{flavor="{team.name}", {GPU}}}': 0,
        'appwrapper_attempts_total{end="FailedComponent"}': 1,
        'appwrapper_wait_seconds_count{queue="user-queue"}': 2,
        f'appwrapper_build_info{{version="{VERSION}"}}': 1,
    }
    for text, figure in wanted.items():
        wait_for(lambda text=text, figure=figure: query(box, text) == [figure], text)


def test_every_panel_has_data(box, team):
    variables = {"$namespace": ".+", "$resource": "nvidia.com/gpu", "$__range": "1h"}
    variables["$__rate_interval"] = "1m"
    queries = [target["expr"] for panel in PANELS for target in panel.get("targets", ())]
    assert len(queries) == 23
    for text in queries:
        text = re.sub(r"\$\w+", lambda found: variables[found[0]], text)
        wait_for(lambda text=text: query(box, text), text)


def test_the_dashboard_counts_a_namespaces_first_failure(box, team):
    (panel,) = (each for each in PANELS if each["title"].startswith("AppWrappers that failed"))
    text = panel["targets"][0]["expr"].replace("$namespace", team.name)
    wait_for(lambda: query(box, text) == [1], text)


def test_doctor_finds_idle_gpus_and_a_job_with_no_queue(box, team):
    finds(box, "IdleGPUs", "idle holds 4 GPUs, and its running pods have had 1", "--idle=0")
    finds(box, "RunningWithoutQueue", "unqueued runs cpu=1,nvidia.com/gpu=2")
    assert "IdleGPUs" not in str(doctor(box))
    assert set(doctor(box)["versions"].items()) == {
        (part, VERSION) for part in ("command", "manifests", "operator")
    }


def test_the_config_follows_its_config_map_and_a_bad_one_changes_nothing(box, team):
    def default_queue():
        created = team.create(wrapper("probe", queue=None), dry_run=True)
        return created["metadata"]["labels"].get("kueue.x-k8s.io/queue-name")

    pid, node = box.operator.pid, steps.running_pods(team, "unqueued", 1)[0]["spec"]["nodeName"]
    team.patch("nodes", node, {"metadata": {"labels": {"example.com/health": "bad"}}})
    taints = {
        "nvidia.com/gpu": [{"key": "example.com/health", "value": "bad", "effect": "NoExecute"}]
    }
    settings = {"defaultQueueName": "gpu", "autopilot": {"resourceTaints": taints}}
    configure(box, yaml.safe_dump({"appwrapper": settings, "kueue": {"mode": "external"}}))
    wait_for(lambda: default_queue() == "gpu")
    steps.says(team, "unqueued", "Unhealthy", "AutopilotNoExecute")
    finds(box, "RestartNeeded", "kueue.mode")

    configure(box, "appwrapper: {reclaim: maybe}")
    finds(box, "ConfigInvalid", "appwrapper.reclaim")
    steps.event(box.client.within(SYSTEM), "appwrapper-operator-config", "ConfigInvalid")
    assert default_queue() == "gpu"
    box.client.delete("configmaps", "appwrapper-operator-config", SYSTEM)
    wait_for(lambda: default_queue() is None)
    assert box.operator.pid == pid


def test_the_bill_of_deleted_jobs_is_right_after_a_failover_and_outages(box):
    team, prometheus = Tenant(box.client), box.process("prometheus")
    url = f"http://{box.address('prometheus')}"
    counter = f'appwrapper_resource_seconds_total{{namespace="{team.name}", {GPU}}}'

    def start(name, gpus):
        team.create(wrapper(name, job(name, template(gpus=gpus))))
        return steps.running_pods(team, name, 1)[0]

    def finish(name, pod, gpus):
        """Return its GPU-seconds, by its attempt's times."""
        steps.end(team, pod)
        (attempt,) = steps.in_phase(team, name, "Succeeded")["status"]["attempts"]
        team.delete("aw", name)
        return gpus * (parse_time(attempt["endedAt"]) - parse_time(attempt["startedAt"]))

    def billed(*flags):
        ran = run("usage", "--prometheus", url, "-n", team.name, "-o", "json", *flags)
        return sum(row["gpuHours"] for row in ran.json) * 3600

    began, long = datetime.now(UTC), start("long", 5)
    box.start_operator("--leader-elect", name="second")
    wait_for(lambda: query(box, counter), counter)
    box.route_webhooks("second")
    box.operator.stop()
    wait_for(lambda: query(box, 'appwrapper_leader{pod="second"}') == [1])
    # Prometheus is out from before this job starts until its replica has gone.
    prometheus.send(signal.SIGSTOP)
    short = start("short", 3)
    created = parse_time(short["metadata"]["creationTimestamp"])
    wait_for(lambda: time.time() > created + 1)
    want = finish("short", short, 3)
    wait_for(lambda: not team.find("aw", "short"))
    box.process("second").stop()
    prometheus.send(signal.SIGCONT)
    prometheus.wait_until(lambda: query(box, "sum(up)") == [0], "find both replicas down")
    box.start_operator("--leader-elect")
    box.route_webhooks("operator")
    want += finish("long", long, 5)
    steps.gone(team, "aw")

    wait_for(lambda: billed("--since", "1h") == pytest.approx(want), f"a bill of {want}")
    assert query(box, f"sum({counter})") == [want]
    assert query(box, f"sum(min_over_time({counter}[1h]) + resets({counter}[1h]))") == [0]
    middle = began + (datetime.now(UTC) - began) / 2
    first, second = billed("--since=1h", f"--until={middle}"), billed(f"--since={middle}")
    assert (first > 0, second > 0, first + second) == (True, True, pytest.approx(want))
    flags = f"--month={datetime.now(UTC):%Y-%m}", "--by=namespace,user,queue,flavor", "-ocsv"
    lines = run("usage", "--prometheus", url, *flags).out.splitlines()
    assert lines[0] == "namespace,user,queue,flavor,gpuHours,cpuHours"
    assert f"{team.name},admin,user-queue,{team.name},{want / 3600:.6f}" in "\n".join(lines)


def test_every_alert_fires_for_its_trouble(box):
    for quiet in ("StuckDeleting", "ConfigInvalid", "KueueModeMismatch", "OperatorDown"):
        fires(box, quiet, wanted=False)
    fires(box, "UsageNotCounted", wanted=False)
    box.client.patch("configmaps", "appwrapper-usage", {"immutable": True}, SYSTEM)
    team = Tenant(box.client)
    failing = job("a", template("exit 1", gpus=1), backoffLimit=0)
    team.create(wrapper("pausing", failing, retryPausePeriodDuration="1h"))
    team.create(wrapper("stuck", job("b", template(annotations={TERMINATION_SECONDS: "never"}))))
    steps.ready(team, "stuck")
    team.delete("aw", "stuck")
    configure(box, "[")
    builtin = "integrations: {frameworks: [workload.codeflare.dev/appwrapper]}"
    data = {"controller_manager_config.yaml": builtin}
    box.client.patch("configmaps", "kueue-manager-config", {"data": data}, "kueue-system")
    troubles = (
        "QuotaHeldWithoutPods GPUsIdle StuckDeleting WatchStale ConfigInvalid KueueModeMismatch"
    )
    fired = {fires(box, trouble) for trouble in (*troubles.split(), "UsageNotCounted")}
    box.operator.stop()
    assert fired | {fires(box, "OperatorDown")} == {rule["alert"] for rule in GROUP["rules"]}
