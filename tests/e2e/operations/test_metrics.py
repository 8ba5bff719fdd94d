"""Metrics, probes and logs."""

import re

from harness import Host, run, wait_for
from harness.fleet import TTL_S, age_heartbeat, expire_lease, join, wait_ticks

EXCLUSIONS = ["draining", "stale_heartbeat", "expired_lease", "cannot_start", "constraint",
              "missing_feature", "missing_artifact", "spread", "insufficient_capacity", "kept_room"]
ZERO_ROW_REASONS = ["unknown_sandbox", "not_owner", "lease_expired", "stale_generation",
                    "bad_transition", "missing_feature"]
LOG_LINE = re.compile(r'time=\S+ level=\w+( \w+=("([^"\\]|\\.)*"|[^ "]+))+')


def excluded(controller):
    metrics = controller.metrics()
    return {reason: count for reason in EXCLUSIONS
            if (count := metrics[f'tenure_hosts_excluded{{reason="{reason}"}}'])}


def test_every_counter_is_there_from_the_start_at_zero(steady):
    series = [
        *(f'tenure_hosts_excluded{{reason="{reason}"}}' for reason in EXCLUSIONS),
        *(f'tenure_refusals_total{{reason="{reason}"}}' for reason in EXCLUSIONS),
        *(f'tenure_zero_row_writes_total{{reason="{reason}"}}' for reason in ZERO_ROW_REASONS),
        'tenure_negative_rereads_total{outcome="placed"}',
        'tenure_negative_rereads_total{outcome="refused"}',
        "tenure_host_flaps_total", "tenure_lease_renew_seconds_count",
        'tenure_lease_renew_seconds_bucket{le="+Inf"}',
    ]
    metrics = steady.metrics()
    assert {name: metrics.get(name) for name in series} == dict.fromkeys(series, 0)


def test_every_series_has_a_type_and_help(steady):
    reply = steady.get("/metrics")
    assert reply.headers["Content-Type"].startswith("text/plain")
    types = dict(re.findall(r"^# TYPE (\w+) (\w+)$", reply.text, re.M))
    assert set(re.findall(r"^# HELP (\w+) \S", reply.text, re.M)) == set(types)
    for series in steady.metrics():
        name = series.partition("{")[0]
        assert name in types or re.sub("_(sum|count|bucket)$", "", name) in types
    assert types["tenure_heartbeat_age_seconds"] == "summary"
    assert types["tenure_lease_renew_seconds"] == "histogram"


def test_heartbeat_age_shows_the_tail(steady, database):
    join(steady, *(f"h{number}" for number in range(40)))
    steady.operate("unheard", "drain", register=True)
    age_heartbeat(database, "h7")

    def age(quantile):
        return steady.metric("tenure_heartbeat_age_seconds", quantile=quantile)

    wait_for(lambda: age("1") > 1800)
    assert 0 <= age("0.5") <= age("0.95") < 600
    assert age("0.95") <= age("0.99") <= age("1") < 2400


def test_renewal_latency_is_what_the_hosts_report(steady):
    host = Host(steady, "a")
    for latency_ms in (2, None, 4000.5):
        host.heartbeat(renew_latency_ms=latency_ms).expect()
    metrics = steady.metrics()
    assert metrics["tenure_lease_renew_seconds_count"] == 2
    assert round(metrics["tenure_lease_renew_seconds_sum"], 2) == 4.0
    buckets = [count for name, count in metrics.items() if "renew_seconds_bucket" in name]
    assert buckets == sorted(buckets) and 1 in buckets and buckets[-1] == 2


def test_excluded_hosts_are_counted_by_reason_as_they_are_now(steady, database):
    hosts = join(steady, "fine", "drained", "stale", "expired", artifacts=["base"])
    join(steady, "full", artifacts=["base"], memory_mb_total=100)
    join(steady, "bare")
    steady.put("/v1/templates/base", {"cpu": 1, "memory_mb": 512})
    steady.operate("drained", "drain")
    age_heartbeat(database, "stale")
    expire_lease(database, "expired")
    wait_for(lambda: excluded(steady) == {
        reason: 1 for reason in EXCLUSIONS
        if reason not in ("cannot_start", "constraint", "missing_feature", "spread", "kept_room")})

    steady.operate("drained", "undrain")
    steady.delete("/v1/templates/base")
    for host in hosts:
        host.join()
    wait_for(lambda: excluded(steady) == {"insufficient_capacity": 1})


def test_expiry_and_return_is_a_flap_but_planned_absences_are_not(steady, database):
    [host] = join(steady, "a")
    for leave in (host.release, lambda: steady.operate("a", "drain")):
        wait_ticks(database, 2)
        leave()
        wait_for(lambda: excluded(steady))
        steady.operate("a", "undrain")
        host.join()
        wait_for(lambda: not excluded(steady))
    assert steady.metric("tenure_host_flaps_total") == 0

    expire_lease(database, "a")
    wait_for(lambda: excluded(steady))
    host.join()
    wait_for(lambda: steady.metric("tenure_host_flaps_total") == 1)


def test_return_after_a_detection_window_is_no_flap(steady, database):
    [host] = join(steady, "a")
    database.execute("UPDATE agents SET heartbeat_at = now() - make_interval(secs => %s)",
                     2 * TTL_S + 10)
    wait_for(lambda: steady.events(kind="host_stale"))
    host.join()
    wait_for(lambda: not excluded(steady))
    assert steady.metric("tenure_host_flaps_total") == 0


def test_fleet_summary_counts_hosts_and_sandboxes(steady, database):
    [host] = join(steady, "a")
    host.run(steady.place())
    steady.place()
    join(steady, "b", "c")
    steady.operate("b", "drain")
    expire_lease(database, "c")
    hosts = {"total": 3, "eligible": 1, "stale": 0, "fenced": 1, "draining": 1}
    wait_for(lambda: steady.get("/v1/fleet")["hosts"] == hosts)
    fleet = steady.get("/v1/fleet").expect()
    assert (fleet["sandboxes"]["running"], fleet["sandboxes"]["creating"]) == (1, 1)
    assert fleet["timing"]["detection_window_ms"] == 1_800_000 + 250


def test_probes_answer_and_the_version_is_the_programs(steady):
    assert steady.get("/healthz").status == steady.get("/readyz").status == 200
    assert steady.get("/version")["version"] in run("tenured", "--version").stdout


def test_log_is_one_structured_line_for_each_thing(start_controller):
    controller = start_controller(steady=True, log_level="debug")
    [host] = join(controller, "a")
    forged = 'x"\nlevel=error msg=forged'
    sandbox = host.run(controller.place(id="noted"))
    host.report(sandbox, "failed", detail=forged, lease_gen=1)
    controller.operate("a", "drain", reason=forged)
    controller.schedule(**{forged: 1})
    controller.stop()
    lines = controller.log().splitlines()
    assert [line for line in lines if not LOG_LINE.fullmatch(line)] == []
    assert any("stale_generation" in line and "noted" in line for line in lines)
