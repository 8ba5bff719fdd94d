"""The files of a sandbox that has ended, with keep_files_seconds."""

import io
import os
import signal
import sys
import tarfile
import time

import pytest

from harness import ROOT, run, wait_for
from harness.agent import read_proc
from harness.fleet import join
from harness.images import give, make_tree
from harness.island import IS_ROOT, NOBODY, Island
from harness.sandbox import DAEMON, Sandbox, write_templates
from harness.tokens import client_for, secure

JOB = "mkdir out; echo result > out/file; ln -s $PWD/out/file link"


def finished(controller, command=JOB, status="deleted", **request):
    box = Sandbox(controller, command=command, **{"keep_files_seconds": 600, **request})
    box.wait(status)
    return box


def workload(agent, box):
    names = {read_proc(pid, "comm").strip() for pid in agent.pids(box.id)}
    return names & {"sh", "sleep", "busybox"}


def wait_removed(agent, box):
    wait_for(lambda: not agent.shims(box.id)
             and not list(agent.state_dir.glob(f"copies/{box.id}@*/work")))


def used(controller):
    host = controller.host("a")
    return [host[f"{name}_used"] for name in ("cpu", "memory_mb", "net_slots", "disk_mb")]


@pytest.mark.parametrize("driver", ["bubblewrap", "process"])
def test_files_can_be_read_and_nothing_else_until_they_are_freed(steady, start_agent, driver):
    agent = start_agent(steady, driver=driver)
    box = finished(steady, f"{JOB}; (setsid sleep 600 &); echo bye; exit 3", "failed")
    assert box.row()["exit_code"] == 3 and box.row()["files_kept_until"] > box.row()["ended_at"]
    assert not workload(agent, box) and box.logs() == "bye\n"

    box.write("new", b"x").expect(409, "not_running")
    box.post("exec", cmd="true").expect(409, "not_running")
    steady.delete(f"{box.path}/fs?path=link").expect(409, "not_running")
    steady.delete(box.path).expect(204)
    agent.restart(kill=True).wait_eligible(steady)

    assert box.read("link").text == "result\n"
    box.read("missing").expect(404, "not_found")
    part = steady.request("GET", f"{box.path}/fs?path=out/file", headers={"Range": "bytes=2-4"})
    assert (part.status, part.text) == (206, "sul")
    assert steady.get(f"{box.path}/fs/stat?path=out/file").expect()["size"] == 7
    assert [entry["name"] for entry in steady.get(f"{box.path}/fs/dir?path=.")["entries"]] \
        == ["link", "out"]
    with tarfile.open(fileobj=io.BytesIO(
            steady.get(f"{box.path}/fs?path=out&format=tar").body)) as tree:
        assert [tree.extractfile(entry).read() for entry in tree if entry.isfile()] == [b"result\n"]

    for _ in range(2):
        steady.delete(f"{box.path}/kept-files").expect(204)
    assert "are gone" in box.read("link").expect(410, "files_gone")["error"]
    assert "files_kept_until" not in box.row()
    wait_removed(agent, box)


def test_files_are_kept_after_a_ttl_and_a_delete_even_if_paused(steady, agent):
    timed = Sandbox(steady, command=f"{JOB}; {DAEMON}", keep_files_seconds=600)
    wait_for(lambda: timed.read("link").status == 200)
    steady.patch(f"{timed.path}/lifecycle", {"ttl_seconds": 0.001})
    paused = Sandbox(steady, command=DAEMON, keep_files_seconds=600)
    paused.out(f"{JOB}; mkdir -p /tmp/a/b; touch /tmp/a/b/c /dev/shm/d; chmod 0 /tmp/a/b")
    steady.delete(f"{paused.path}/kept-files").expect(409, "not_ended")
    paused.post("pause").expect()
    paused.delete()
    assert timed.wait("deleted")["end_reason"] == "ttl"
    for box in timed, paused:
        assert box.read("link").text == "result\n" and not workload(agent, box)
    for in_memory in "/tmp", "/dev/shm":
        assert steady.get(f"{paused.path}/fs/dir?path={in_memory}").expect()["entries"] == []
    finished(steady, keep_files_seconds=None).read("link").expect(409, "not_running")


@pytest.mark.parametrize("driver", ["bubblewrap", "process"])
def test_kept_files_lead_to_nothing_that_the_sandbox_could_not_reach(steady, start_agent, tmp_path,
                                                                     driver):
    (tmp_path / "token").write_text(client_for(secure(steady), "join").token)
    agent = start_agent(steady, driver=driver, token_file=tmp_path / "token")
    (tmp_path / "secret").write_text("the host's")
    targets = [agent.state_dir / "secrets/holder", "../claim",
               *[tmp_path / "secret"] * (driver == "bubblewrap")]
    ours, theirs = (client_for(steady, "client", project=name) for name in ("ours", "theirs"))
    links = "".join(f"; ln -s {target} {number}" for number, target in enumerate(targets))
    ours.post("/v1/sandboxes", {"id": "job", "command": JOB + links,
                                "keep_files_seconds": 600}).expect(201)
    steady.wait_status("job", "deleted")

    for number, target in enumerate(targets):
        for path in number, target:
            ours.get(f"/v1/sandboxes/job/fs?path={path}").expect(404, "not_found")
    for route in "fs", "fs/dir", "fs/stat":
        theirs.get(f"/v1/sandboxes/job/{route}?path=link").expect(404, "unknown_sandbox")
    theirs.delete("/v1/sandboxes/job/kept-files").expect(404, "unknown_sandbox")
    assert ours.get("/v1/sandboxes/job/fs?path=link").text == "result\n"


@pytest.mark.parametrize("means", ["FUSE", *["loop", "service"] * IS_ROOT])
def test_a_root_and_a_disk_are_kept_and_stay_reserved(steady, processes, cleanup, means):
    island = Island(processes, cleanup)
    tree = make_tree(island.templates / "tree", files={"etc/motd": "the image's\n"})
    if means != "loop":
        give(tree, NOBODY, NOBODY)
    if means == "service":
        island.serve_disks()
    write_templates(island.templates, app="rootfs = tree\nnetwork = private")
    agent = island.agent(steady, unprivileged=means != "loop", disk_mb=20,
                         disk_socket=island.directory / "disks")
    plain = finished(steady, disk_mb=8)
    rooted = Sandbox(steady, template="app", disk_mb=8, keep_files_seconds=600)
    rooted.out(f"{JOB}; ln -s /etc/motd motd; echo changed > /etc/new")
    rooted.post("pause").expect()
    rooted.delete()
    assert used(steady) == [0, 0, 0, 16] and steady.violations() == {}
    steady.schedule(disk_mb=8).expect(503, "no_eligible_host")

    agent.restart(kill=True).wait_eligible(steady)
    assert plain.read("link").text == "result\n"
    assert [rooted.read(path).text for path in ("link", "motd", "/etc/new")] \
        == ["result\n", "the image's\n", "changed\n"]
    for box in plain, rooted:
        steady.delete(f"{box.path}/kept-files").expect(204)
        wait_removed(agent, box)
    wait_for(lambda: used(steady) == [0, 0, 0, 0])
    assert steady.violations() == {}


def test_files_show_in_the_hosts_disk_and_go_on_time_with_no_controller(steady, agent):
    box = finished(steady, "head -c 3000000 /dev/urandom > big", keep_files_seconds=4)
    wait_for(lambda: used(steady) == [0, 0, 0, 3])
    steady.pause()
    wait_removed(agent, box)
    steady.resume()
    wait_for(lambda: box.read("big").status == 410 and used(steady) == [0, 0, 0, 0])


def test_files_are_gone_with_their_shim(steady, agent):
    box = finished(steady)
    [shim] = agent.shims(box.id).values()
    os.kill(shim, signal.SIGKILL)
    wait_removed(agent, box)
    box.read("link").expect(410, "files_gone")


def test_a_copy_that_is_moved_keeps_nothing(steady, agent, start_agent):
    box = Sandbox(steady, on_host_loss="replace", keep_files_seconds=600)
    start_agent(steady, "b")
    steady.operate("a", "drain", move=True)
    wait_for(lambda: (box.row()["owner_agent_id"], box.row()["status"]) == ("b", "running"))
    wait_removed(agent, box)
    box.out(JOB)
    box.delete()
    assert box.read("link").text == "result\n"


def test_a_template_with_hooks_refuses(steady, start_agent, tmp_path):
    start_agent(steady, templates=write_templates(
        tmp_path, own='start = echo >&3; exec sleep 600\nexec = sh -c "$1"'))
    refused = steady.post("/v1/sandboxes", {"template": "own", "keep_files_seconds": 60})
    assert "cannot keep files" in refused.expect(502, "start_failed")["error"]


def test_disk_is_reserved_until_the_time_is_up_and_only_once(start_controller, database):
    controller = start_controller(steady=True, interval="200ms")
    [host] = join(controller, "a", features=["disk_limit", "keep_files"], disk_mb_total=10)
    for name, seconds in ("freed", 600), ("timed", 0.5):
        began = time.monotonic()
        host.run(sandbox := controller.place(id=name, disk_mb=10, keep_files_seconds=seconds))
        assert host.report(sandbox, "deleted", files_kept_ms=600000)["applied"]
        assert used(controller)[3] == 10 or time.monotonic() - began > seconds
        if name == "freed":
            assert host.work()["kept_files"] == [
                {"id": name, "fencing_token": sandbox["fencing_token"]}]
            controller.delete("/v1/sandboxes/freed/kept-files").expect(204)
            assert host.report(sandbox, "deleted", files_kept_ms=600000)["applied"]
            assert used(controller)[3] == 0
    wait_for(lambda: used(controller)[3] == 0)
    assert database.value("SELECT count(*) FROM kept_files") == 0 and controller.violations() == {}


def test_a_read_waits_for_a_host_that_is_slow_to_claim_it(steady, agent, database, background):
    box = finished(steady)
    agent.pause()
    reading = background(box.read, "link")
    wait_for(lambda: database.value("SELECT count(*) FROM commands"))
    since = database.value("SELECT clock_timestamp()")
    wait_for(lambda: (database.value("SELECT clock_timestamp()") - since).total_seconds() > 1.2)
    agent.resume()
    assert reading.result().text == "result\n"


def test_command_line_keeps_copies_and_frees_files(steady, agent, tmp_path):
    def tenure(*arguments):
        return run("tenure", *arguments, env={"TENURE_URL": steady.url})

    done = tenure("run", "--id", "job", "--keep-files", "10m", "--", "sh", "-c", f"{JOB}; exit 3")
    assert done.returncode == 3 and "tenure cp job:" in done.stderr, done
    assert tenure("rm", "job").returncode == 0
    assert tenure("cp", "job:out", tmp_path).returncode == 0
    assert (tmp_path / "out/file").read_text() == "result\n"

    assert tenure("create", "--id", "idle", "--keep-files", "10m").returncode == 0
    assert tenure("rm", "--files", "job", "idle").stdout == "job\nidle\n"
    for name in "job", "idle":
        assert "are gone" in tenure("cp", f"{name}:out", tmp_path).stderr


def test_python_reads_and_frees_kept_files(steady, agent):
    done = run(sys.executable, "-c", """if True:
        import tenure
        with tenure.Sandbox.create(id="job", keep_files_seconds=600) as job:
            job.write_file("out", "result")
        while not job.ended:
            job.refresh()
        print(job.read_file("out").decode())
        job.free_files()
        job.read_file("out")""", env={"PYTHONPATH": ROOT / "src/python", "TENURE_URL": steady.url})
    assert done.stdout == "result\n" and "410 files_gone" in done.stderr, done


def test_a_host_without_the_feature_gets_none(steady):
    join(steady, "old")
    assert "keep_files" in steady.schedule(keep_files_seconds=1).expect(503)["error"]
