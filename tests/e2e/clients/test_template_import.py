"""tenure template import, from images that the tests make."""

import gzip
import json
import lzma
import os
import random
import re
import shutil
from functools import partial

import pytest

from harness import BUILD, ROOT, run, wait_for
from harness.images import give, make_tree, pack, write_docker_archive, write_oci_layout
from harness.island import Island
from harness.postgres import unprivileged as leave_root
from harness.sandbox import Sandbox

AWKWARD = "it's \"quoted\" # and ; more\n é "


def tenure_import(source, templates, *flags, name="app", program="tenure", **options):
    return run(program, "template", "import", name, source, "--templates", templates, *flags,
               **options)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return pack(make_tree(tmp_path_factory.mktemp("image") / "tree", files={"etc/gone": ""}))


@pytest.mark.parametrize("write, unprivileged",
                         [(write_oci_layout, False), (write_docker_archive, True)])
def test_an_image_brings_its_files_variables_command_and_directory(steady, processes, cleanup, base,
                                                                   write, unprivileged):
    island = Island(processes, cleanup)
    source = write(island.directory / "my app:1",
                   [base, pack({"etc/.wh.gone": b"", "srv/note": b"upper\n"})],
                   Env=["PATH=/bin", f"ODD={AWKWARD}"], WorkingDir="/srv",
                   Entrypoint=["sh", "-c"], Cmd=["cat note; exec sleep 600"])
    user = leave_root() if unprivileged else {}
    if user:
        give(island.templates, user["user"], user["group"])
    done = tenure_import(source, island.templates, **user,
                         program=shutil.copy(BUILD / "tenure", island.directory))
    assert (done.stdout, done.stderr) == (f"{island.templates}/app.conf\n", "")

    island.agent(steady, unprivileged=unprivileged)
    box = Sandbox(steady, template="app")
    wait_for(lambda: box.logs() == "upper\n")
    assert box.out('echo more >> note; test ! -e /etc/gone && printf %s "$PWD $PATH $ODD"') == \
        f"/srv /bin {AWKWARD}"


@pytest.mark.slow
def test_importing_again_spares_running_sandboxes_and_the_operators_lines(steady, start_agent, base,
                                                                          tmp_path):
    templates = tmp_path / "templates"

    def bring(version):
        source = write_oci_layout(tmp_path / version, [base, pack({"version": version.encode()})])
        done = tenure_import(source, templates, "--json")
        assert json.loads(done.stdout)["name"] == "app", done.stderr
        return sorted(path.read_text() for path in templates.glob("images/app/*/rootfs/version"))

    bring("1")
    with open(templates / "app.conf", "a") as file:
        file.write("env = MINE=kept\n")
    agent = start_agent(steady, templates=templates)
    old = Sandbox(steady, template="app")
    bring("2")
    shutil.copy(templates / "app.conf", templates / "copy.conf")
    bring("3")
    assert bring("4") == ["1", "2", "3", "4"]

    def newest():
        box = Sandbox(steady, template="app")
        seen = box.out("cat /version; echo $MINE")
        box.delete()
        return seen == "4kept\n"
    wait_for(newest, every=0.3)
    wait_for(lambda: len(agent.shims()) == 1 and not any(agent.state_dir.glob("trials/*")))
    for version in templates.glob("images/app/*"):
        os.utime(version, (0, 0))
    assert bring("5") == ["1", "2", "4", "5"]
    assert old.out("cat /version") == "1"


def test_the_manuals_lines_make_a_template(tmp_path):
    write_docker_archive(tmp_path / "app.tar", [pack({"file": b"text"})])
    lines = re.search(r"```sh\ndocker save.*?\n(.*?)```", (ROOT / "docs/templates.md").read_text(),
                      re.S)[1]
    done = run("/bin/sh", "-ec", lines.replace("/srv/", ""), cwd=tmp_path,
               env={"PATH": f"{BUILD}:{os.environ['PATH']}"})
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "tenure-templates/app.conf").read_text().endswith("\nnetwork = private\n")


@pytest.mark.parametrize("compress", [partial(gzip.compress, compresslevel=1),
                                      partial(lzma.compress, preset=0)], ids=["gzip", "xz"])
def test_a_compressed_image_of_a_bare_shell_can_be_used_at_once(steady, start_agent, base, tmp_path,
                                                                compress):
    source = write_docker_archive(tmp_path / "app", [base], Cmd=["/bin/sh"])
    source.write_bytes(compress(source.read_bytes()))
    templates = tmp_path / "templates"
    templates.mkdir()
    start_agent(steady, templates=templates)
    done = tenure_import(source, templates)
    assert done.returncode == 0 and "sandboxes idle" in done.stderr, done.stderr
    assert Sandbox(steady, template="app").out("echo alive") == "alive\n"


def test_a_shell_after_an_entry_point_is_kept_with_a_warning(tmp_path):
    source = write_oci_layout(tmp_path / "app", [pack({})], Entrypoint=["/setup"], Cmd=["bash"])
    assert "add `command = []`" in tenure_import(source, tmp_path).stderr
    assert 'command = ["/setup", "bash"]' in (tmp_path / "app.conf").read_text()


def test_a_failed_import_says_why_and_leaves_nothing(tmp_path):
    layer = pack({"file": b"text"})
    good = write_oci_layout(tmp_path / "good", [layer])
    damaged = write_oci_layout(tmp_path / "damaged", [layer])
    max((damaged / "blobs/sha256").iterdir(), key=os.path.getsize).write_bytes(layer[::-1])
    (tmp_path / "text").write_text("FROM debian\n")
    (tmp_path / "oci.tar").write_bytes(pack(good))
    (tmp_path / "cut.gz").write_bytes(gzip.compress(os.urandom(1 << 20))[:-1000])
    templates = tmp_path / "templates"
    for source, flags, words in [
        (tmp_path / "absent", [], "No such file"),
        (tmp_path, [], "no OCI layout"),
        (tmp_path / "text", [], "no usable archive"),
        (damaged, [], "igest did not match"),
        (write_oci_layout(tmp_path / "junk", [b"no tar" * 200]), [], "umoci says"),
        (good, ["--image", "v9"], "v9"),
        (write_docker_archive(tmp_path / "a.tar", [layer]), ["--image", "v9"], "take the image v9"),
        (tmp_path / "oci.tar", ["--image", "v9"], "take the image v9"),
        (tmp_path / "cut.gz", [], "cut short"),
        (write_oci_layout(tmp_path / "huge", [layer], Env=["A=" + "x" * (1 << 20)]), [], "1 MiB"),
        (write_oci_layout(tmp_path / "odd", [layer], WorkingDir="/a\xa0b"), [], "no-break space"),
        (good, ["--owner", "no-such-user"], "no user"),
    ]:
        done = tenure_import(source, templates, *flags)
        assert done.returncode != 0 and words in done.stderr, done.stderr
        assert not templates.exists()

    assert "name takes" in tenure_import(good, templates, name="../up").stderr
    assert "install the packages" in tenure_import(good, templates, env={"PATH": "/none"}).stderr
    templates.mkdir()
    (templates / "app.conf").write_text("network = true\n")
    assert "not made by an import" in tenure_import(good, templates).stderr
    assert os.listdir(templates) == ["app.conf"]


def test_an_image_cannot_pass_its_lines_off_as_the_operators(base, tmp_path):
    marker = "# Your own lines go below. They win, and are kept."
    templates = tmp_path / "templates"
    for name, variables in ("old", [f"A={marker}", "STALE=1"]), ("new", []):
        done = tenure_import(write_oci_layout(tmp_path / name, [base], Env=variables), templates)
        assert done.returncode == 0, done.stderr
    text = (templates / "app.conf").read_text()
    assert "STALE" not in text and text.endswith(f"\n{marker}\n")


def mutate(data, chance):
    """A layer gets a wrong byte in a header or is cut short, and JSON loses or changes a value."""
    if not data.startswith(b"{"):
        at = chance.randrange(1100)
        return chance.choice([data[:at], data[:at] + chance.randbytes(1) + data[at + 1:]])

    def places(holder):
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            yield holder, key
            if isinstance(holder[key], (dict, list)):
                yield from places(holder[key])

    document = json.loads(data)
    holder, key = chance.choice(list(places(document)))
    holder[key] = chance.choice([None, -1, 2**63, "", "../..", "a\n\0\x1b[2J", [], [None], {}])
    if chance.random() < 0.2:
        del holder[key]
    return json.dumps(document).encode()


@pytest.mark.slow
@pytest.mark.parametrize("part", ["index", "manifest", "config", "layer"])
def test_a_mutated_image_is_imported_or_refused_cleanly(tmp_path, part):
    """skopeo and umoci parse these, so they have no target in tests/fuzz."""
    layers, templates = [pack({"a/file": b"text", "a/.wh.gone": b""})], tmp_path / "templates"
    config = {"Env": ["A=b"], "Cmd": ["run"], "WorkingDir": "/a"}
    tenure_import(write_oci_layout(tmp_path / "sound", layers, **config), templates)
    chance, refused = random.Random(part), 0
    for number in range(int(os.environ.get("FUZZ_IMAGES", 12))):
        before = (templates / "app.conf").read_text(), set(templates.glob("images/app/*"))
        source = write_oci_layout(
            tmp_path / str(number), layers, **config,
            change=lambda kind, data: mutate(data, chance) if kind == part else data)
        done = tenure_import(source, templates)
        text = (templates / "app.conf").read_text()
        if done.returncode == 0:
            assert (templates / re.search("rootfs = (.*)", text)[1]).is_dir()
        else:
            assert re.fullmatch(r"tenure: cannot import \S+: [^\0-\x1f]*\w[^\0-\x1f]*\n",
                                done.stderr)
            assert "goroutine" not in done.stderr and ".go:" not in done.stderr, done.stderr
            assert (text, set(templates.glob("images/app/*"))) == before
            refused += 1
    assert refused
