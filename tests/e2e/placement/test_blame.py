"""A failed start counts against a host only if it was the host's fault. The sandbox then moves."""

import pytest
from harness import wait_for
from harness.fleet import expire_lease, join, pass_grace, used, wait_owner


def fail_start(host, sandbox, **fields):
    assert host.report(sandbox, "starting")["applied"]
    return host.report(sandbox, "failed", detail=f"trouble on {host.id}", **fields)


def first_choice(controller):
    return controller.schedule(dry_run=True)["owner_agent_id"]


def test_callers_mistake_is_final_and_costs_the_host_nothing(steady):
    [roomy] = join(steady, "roomy", cpu_total=64)
    join(steady, "small")
    assert fail_start(roomy, steady.place(id="s"), end_reason="start_failed")["applied"]
    row = steady.sandbox("s")
    assert (row["status"], row["end_reason"], row["moves"]) == ("failed", "start_failed", 0)
    assert first_choice(steady) == "roomy"


def test_sandbox_that_its_host_gives_back_starts_on_another(steady, background):
    [broken] = join(steady, "broken", cpu_total=64)
    [sound] = join(steady, "sound")
    create = background(steady.post, "/v1/sandboxes", {"id": "s"})
    [first] = wait_for(lambda: broken.work()["sandboxes"])
    assert fail_start(broken, first, fault="host")["applied"]

    second = wait_owner(steady, "s", "sound")
    assert second["fencing_token"] > first["fencing_token"]
    assert broken.report(first, "running")["reason"] == "not_owner"
    sound.run(second)
    assert create.result().expect(201)["moves"] == 1
    assert (used(steady, "broken"), first_choice(steady)) == ((0, 0), "sound")
    assert steady.violations() == {}


@pytest.mark.parametrize("hosts, attempts", [(1, 1), (6, 4)])
def test_it_fails_in_the_last_hosts_words_with_no_host_or_no_move_left(steady, background, hosts,
                                                                       attempts):
    fleet = join(steady, *"abcdef"[:hosts])
    create = background(steady.post, "/v1/sandboxes", {"id": "s"})
    tried = []
    for _ in range(attempts):
        [host] = wait_for(lambda: [host for host in fleet if host.listed()])
        assert fail_start(host, host.work()["sandboxes"][0], fault="host")["applied"]
        tried.append(host.id)
    refused = create.result().expect(502, "start_failed")
    assert refused["error"] == f"sandbox s did not start on {tried[-1]}: trouble on {tried[-1]}"
    assert len(set(tried)) == attempts and steady.sandbox("s")["end_reason"] == "start_failed"
    assert steady.violations() == {}


def test_copy_that_has_run_or_is_not_named_is_never_given_back(steady, database):
    [host] = join(steady, "a", cpu_total=64)
    join(steady, "spare")
    ran, unnamed, fenced = host.run(steady.place()), steady.place(), steady.place()
    assert host.report(ran, "failed", fault="host")["applied"]
    assert fail_start(host, unnamed, fault="host", fencing_token=None)["applied"]
    host.report(fenced, "starting")
    expire_lease(database, "a")
    assert host.report(fenced, "failed", fault="host")["reason"] == "lease_expired"
    assert [steady.status(each["id"]) for each in (ran, unnamed, fenced)] \
        == ["failed", "failed", "starting"]


def test_host_that_cannot_start_gets_no_work_until_it_can(steady, database):
    [host] = join(steady, "a")
    host.heartbeat(cannot_start="no shim", template_faults={"py": "line 3: unknown key"}).expect()
    refused = steady.schedule().expect(503, "no_eligible_host")
    assert (refused["excluded"]["cannot_start"], refused["retryable"]) == (1, True)
    assert "cannot start sandboxes: no shim" in refused["error"]
    assert steady.metric("tenure_hosts_excluded", reason="cannot_start") == 1
    assert database.value("SELECT verdict FROM host_standing") == "cannot_start"
    assert steady.host("a")["template_faults"] == {"py": "line 3: unknown key"}
    host.heartbeat().expect()
    steady.place()
    assert {"cannot_start", "template_faults"} & set(steady.host("a")) == set()


def test_template_that_no_host_has_is_not_worth_retrying(steady):
    join(steady, "a", "b", artifacts=["python", "base"], cpu_total=1)
    steady.operate("b", "drain")
    mistyped = steady.schedule(template="pyhton")
    assert mistyped.expect(503, "no_eligible_host")["retryable"] is False
    assert 'no host has the template "pyhton"; did you mean "python"?' in mistyped["error"]
    assert "Retry-After" not in mistyped.headers
    assert steady.get("/v1/templates")["offered"] == [{"name": "base", "hosts": 2},
                                                      {"name": "python", "hosts": 2}]
    steady.place(template="python")
    full = steady.schedule(template="python")
    assert full.expect(503)["retryable"] is True and "Retry-After" in full.headers


def test_request_that_names_no_template_avoids_a_host_that_withholds_base(steady, database):
    [faulty] = join(steady, "faulty", cpu_total=64, artifacts=["python"],
                    template_faults={"base": "line 1: unknown key"})
    refused = steady.schedule().expect(503, "no_eligible_host")
    assert "withholds the template base: line 1" in refused["error"] and refused["retryable"]
    assert database.value("SELECT verdict FROM host_standing") == "missing_artifact"
    join(steady, "sound")
    assert steady.place()["owner_agent_id"] == "sound"
    assert steady.place(template="python")["owner_agent_id"] == faulty.id


def test_template_that_a_host_withholds_is_worth_retrying(steady):
    join(steady, "a")
    join(steady, "b", template_faults={"web": "its trial failed"})
    refused = steady.schedule(template="web").expect(503, "no_eligible_host")
    assert "b, which withholds the template web: its trial failed" in refused["error"]
    assert refused["retryable"] and not steady.schedule(template="we")["retryable"]


def test_replacement_that_only_one_host_fits_returns_once_its_penalty_is_over(steady, database):
    [first] = join(steady, "first")
    first.run(steady.place(id="s", on_host_loss="replace"))
    [only] = join(steady, "only")
    pass_grace(database, alive=[only])
    given = wait_owner(steady, "s", "only")
    assert fail_start(only, given, fault="host")["applied"] and not only.listed()
    database.execute("UPDATE agents SET penalised_until = now()")
    [again] = wait_for(lambda: only.work()["sandboxes"])
    assert again["fencing_token"] > given["fencing_token"]
    only.run(again)
    assert steady.violations() == {}
