"""The files in deploy/prometheus and deploy/grafana, against a real Prometheus."""

import json
import re
import shutil

from harness import ROOT, Client, free_port, run, wait_for
from harness.tokens import client_for, secure

RULES = ROOT / "deploy/prometheus"
ALERTS = re.findall(r"- alert: (\w+)", (RULES / "alerts.yml").read_text())


def promtool(*arguments, **options):
    done = run(shutil.which("promtool"), *arguments, cwd=RULES, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_fires_when_it_should_and_has_a_runbook_entry():
    promtool("check", "config", "prometheus.yml")
    promtool("test", "rules", "alerts_test.yml")
    cases = (RULES / "alerts_test.yml").read_text()
    runbook = (ROOT / "docs/runbook.md").read_text()
    assert ALERTS
    for alert in ALERTS:
        assert f"- alertname: {alert}\n" in cases and f"## {alert}\n" in runbook


def test_metrics_are_well_formed_documented_and_all_that_the_alerts_read(steady):
    text = steady.get("/metrics").text
    promtool("check", "metrics", input=text)
    names = set(re.findall(r"# TYPE (\w+)", text))
    assert names == set(re.findall(r"`(tenure_\w+)", (ROOT / "docs/monitoring.md").read_text()))
    read = re.findall(r"tenure_\w+", (RULES / "alerts.yml").read_text())
    assert {name.removesuffix("_bucket") for name in read} <= names


def test_prometheus_scrapes_the_controller_and_every_dashboard_query_has_data(
        steady, live_host, processes, tmp_path):
    live_host(secure(steady), "a", renew_latency_ms=3)
    (tmp_path / "token").write_text(client_for(steady, "read-only").token)
    config = (RULES / "prometheus.yml").read_text()
    for shipped, ours in {
        "127.0.0.1:7420": f"127.0.0.1:{steady.port}", "15s": "1s",
        "alerts.yml": str(RULES / "alerts.yml"), "# authorization": "authorization",
        "/etc/prometheus/tenure.token": str(tmp_path / "token"),
    }.items():
        config = config.replace(shipped, ours)
    (tmp_path / "prometheus.yml").write_text(config)
    address = f"127.0.0.1:{free_port()}"
    processes.start(shutil.which("prometheus"), f"--config.file={tmp_path}/prometheus.yml",
                    f"--storage.tsdb.path={tmp_path}/data", f"--web.listen-address={address}")
    prometheus = Client(f"http://{address}")

    def has_data(query):
        reply = prometheus.get("/api/v1/query", query=query.replace("$__rate_interval", "1m"))
        series = reply["data"]["result"] if reply.status == 200 else []
        return series and all(one["value"][1] != "NaN" for one in series)

    panels = json.loads((ROOT / "deploy/grafana/tenure.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    assert len(queries) > 10
    for query in queries:
        wait_for(lambda: has_data(query), query, timeout=60, every=0.2)
    (group,) = prometheus.get("/api/v1/rules")["data"]["groups"]
    assert [rule["name"] for rule in group["rules"] if rule["health"] != "err"] == ALERTS
