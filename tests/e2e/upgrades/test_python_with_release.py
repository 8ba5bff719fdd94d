"""Today's Python package, with the last release's controller or agent."""

import io

import pytest
import tenure
from harness import BUILD, run, wait_for
from harness.release import RELEASE_BUILD, load_dump
from tenure import Client, Sandbox


@pytest.mark.parametrize("build", [RELEASE_BUILD, BUILD], ids=["old controller", "new controller"])
def test_old_calls_work_and_no_option_is_dropped(build, database, start_controller, start_agent,
                                                 tmp_path):
    token = run(RELEASE_BUILD / "tenure", "token", "create", "--role", "admin",
                "--database", load_dump(database).conninfo).stdout.strip()
    (tmp_path / "token").write_text(token)
    controller = start_controller(steady=True, token=token, build=build)
    start_agent(controller, build=RELEASE_BUILD, token_file=tmp_path / "token", region="here")
    sandbox = Sandbox.create(command="echo out; exec sleep 600", region="here",
                             client=Client(controller.url, token=token))

    chunks = []
    assert sandbox.exec(["printf", "%s|", "a b", "$HOME"]).stdout == "a b|$HOME|"
    assert (sandbox.exec_stream(["echo", "a"], on_stdout=chunks.append), chunks) == (0, ["a\n"])
    sandbox.write_file("a b", "one")
    assert sandbox.read_file("a b") == b"one"
    sandbox.write_file("f", io.BytesIO(b"two"))
    sandbox.download_file("f", tmp_path / "f")
    assert (tmp_path / "f").read_bytes() == b"two"
    wait_for(lambda: sandbox.logs() == "out\n")

    def refused(name, call, *arguments, **options):
        # The new controller names what the host lacks, and the old one the option or the route.
        with pytest.raises(tenure.ApiError, match=f"{name}|streams") as raised:
            call(*arguments, **options)
        assert isinstance(raised.value, tenure.Unsupported) or raised.value.code == "invalid_field"

    for name, value in {"cwd": "/", "env": {"A": "b"}, "stdin": "", "tty": True}.items():
        refused(name, sandbox.exec, ["touch", "ran"], **{name: value})
        refused(name, sandbox.exec_stream, "touch ran", **{name: value})
    refused("detach", sandbox.exec_detached, "touch ran")
    refused("exec", sandbox.spawn, "touch ran")
    refused("mode", sandbox.write_file, "ran", "", mode=0o600)
    refused("format", sandbox.upload_tree, tmp_path, "ran")
    refused("format", sandbox.download_tree, ".", tmp_path)
    refused("offset", sandbox.read_file, "f", offset=1)
    refused("length", sandbox.open_file, "f", length=1)
    refused("stream", sandbox.logs, stream="stderr")
    refused("offset", sandbox.open_logs, follow=True)
    refused("stat", sandbox.exists, "f")
    refused("dir", sandbox.list_dir)
    refused("DELETE", sandbox.remove, "f")
    refused("stats", sandbox.stats)
    refused("execs", sandbox.execs)
    refused("forward", sandbox.connect, 3000)
    refused("forward", sandbox.forward, 3000)
    assert sandbox.exec("ls").stdout == "a b\nf\n"
