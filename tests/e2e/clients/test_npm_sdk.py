"""The published @pandastack/sdk, unmodified, against a real controller and agent."""

import json
import shutil

import pytest
from harness import BUILD, run

PRELUDE = """
import assert from "node:assert/strict";
import * as sdk from "@pandastack/sdk";
const { Sandbox } = sdk;
async function collect(lines) {
  const all = [];
  for await (const line of lines) all.push(line);
  return all;
}
"""


@pytest.fixture
def node(steady, start_agent, tmp_path):
    """Runs JavaScript that has the SDK in scope, and gives the JSON that it printed."""
    start_agent(steady)
    # With no URL the SDK calls its vendor, and with no key it reads one from HOME.
    env = {"PANDASTACK_API": steady.url, "HOME": tmp_path}
    assert steady.url.startswith("http://127.0.0.1:")

    def evaluate(script):
        done = run(shutil.which("node"), "--input-type=module", input=PRELUDE + script, env=env,
                   cwd=BUILD / "npm")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout or "null")
    return evaluate


def test_creates_execs_lists_and_kills(node, steady):
    sandbox_id = node(r"""
      const box = await Sandbox.create({ template: "base", ttlSeconds: 900, metadata: { a: "b" } });
      assert.equal(box.status, "running");
      assert.deepEqual((await Sandbox.get(box.id)).info.metadata, { a: "b" });
      assert.deepEqual((await Sandbox.list()).map((each) => each.id), [box.id]);

      const { stdout, stderr, exitCode } = await box.exec("echo héllo; echo oh >&2; exit 3");
      assert.deepEqual([stdout, stderr, exitCode], ["héllo\n", "oh\n", 3]);
      const quiet = await box.exec("true", { timeoutSeconds: 30, check: true });
      assert.deepEqual([quiet.stdout, quiet.stderr], ["", ""]);
      await assert.rejects(box.exec("false", { check: true }), sdk.CommandError);

      await box.kill();
      await box.kill();
      await assert.rejects(box.exec("true"), sdk.BadRequestError);
      await assert.rejects(Sandbox.get("nothing"), sdk.NotFoundError);
      await assert.rejects(Sandbox.create(), /ubuntu-24\.04/);
      console.log(JSON.stringify(box.id));
    """)
    steady.wait_status(sandbox_id, "deleted")


def test_streams_output_and_moves_files(node):
    node(r"""
      const box = await Sandbox.create({ template: "base" });
      let errors = "";
      const exitCode = await box.execStream(
        "printf ready; until [ -s reply ]; do sleep 0.05; done; cat reply >&2; exit 4",
        { onStdout: (chunk) => box.filesystem.write("reply", `saw ${chunk}`),
          onStderr: (chunk) => { errors += chunk; } });
      assert.deepEqual([exitCode, errors], [4, "saw ready"]);
      assert.equal(await box.execStream("sleep 600", { timeoutSeconds: 1 }), 137);

      const path = "/tmp/a b+é.txt";
      assert.equal((await box.filesystem.write(path, "naïve\n")).bytes, 7);
      assert.equal(await box.filesystem.read(path), "naïve\n");
      assert.equal((await box.exec(`cat '${path}'`)).stdout, "naïve\n");
      await box.filesystem.write("raw", new Uint8Array([0, 255, 10]));
      assert.equal((await box.exec("od -An -tx1 raw")).stdout.trim(), "00 ff 0a");
      await assert.rejects(box.filesystem.read("missing"), sdk.NotFoundError);
    """)


def test_lists_describes_and_finds_files(node):
    node(r"""
      const box = await Sandbox.create({ template: "base" });
      await box.exec("mkdir -p d/sub; printf abc > 'd/a é'; touch -d @1000000000 d/a*; >d/sub/x");
      const files = box.filesystem;
      assert.deepEqual([await files.exists("d/a é"), await files.exists("d/none")], [true, false]);

      const file = { name: "a é", path: "d/a é", is_dir: false, size: 3, mode: "0644", mtime: 1e9 };
      assert.deepEqual(await files.stat("d/a é"), file);
      await assert.rejects(files.stat("d/none"), sdk.NotFoundError);
      const [first, second, ...others] = await files.list("d");
      assert.deepEqual([first, second.path, second.is_dir, others], [file, "d/sub", true, []]);
      assert.deepEqual((await collect(files.walk("d"))).map((each) => each.dir), ["d", "d/sub"]);
    """)


def test_follows_a_log_until_the_sandbox_ends(node, steady):
    steady.post("/v1/sandboxes", {
        "id": "talker",
        "command": "echo one; echo aside >&2; until [ -e go ]; do sleep 0.05; done; echo twö",
    }).expect(201)
    node(r"""
      const box = await Sandbox.get("talker");
      const lines = box.logs({ stream: "stdout", follow: true });
      assert.equal((await lines.next()).value, "one");
      await box.exec("touch go").catch(() => {});  // the sandbox may end before the answer
      assert.deepEqual(await collect(lines), ["twö"]);
    """)


def test_reads_logs_changes_the_lifetime_and_pauses(node, steady):
    steady.post("/v1/sandboxes", {
        "id": "talker", "command": "echo one; echo two >&2; touch said; exec sleep 600",
    }).expect(201)
    node(r"""
      const box = await Sandbox.get("talker");
      await box.exec("until [ -e said ]; do sleep 0.05; done");
      while ((await collect(box.logs())).length < 2);
      assert.deepEqual(await collect(box.logs({ stream: "both", follow: false })), ["one", "two"]);

      assert.equal((await box.setPersistent(true)).persistent, true);
      await box.setTtl(1200);
      const { ttl_seconds, persistent } = await box.lifecycle();
      assert.deepEqual([ttl_seconds, persistent], [1200, false]);

      await box.pause();
      assert.equal((await Sandbox.get(box.id)).status, "paused");
      await box.resume();
      assert.equal((await box.exec("echo awake")).stdout, "awake\n");
    """)
