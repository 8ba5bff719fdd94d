"""Small images made on the spot, from the machine's static busybox."""

import functools
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from .process import BUILD

BUSYBOX = "/bin/busybox"


@functools.cache
def libraries():
    """Those of the programs that Tenure runs inside, which only a sanitized build has."""
    listed = subprocess.run(["ldd", BUILD / "tenure-shim", BUILD / "tenure-helper"], text=True,
                            capture_output=True).stdout
    return set(re.findall(r"(/\S+) \(0x", listed))


def make_tree(root, shell=True, files=None):
    """Without a shell, its one program is /bin/echo."""
    (root / "bin").mkdir(parents=True)
    shutil.copy(BUSYBOX, root / ("bin/busybox" if shell else "bin/echo"))
    if shell:
        for name in set(subprocess.check_output([BUSYBOX, "--list"], text=True).split()) - \
                {"busybox"}:
            (root / "bin" / name).symlink_to("busybox")
    contents = {path[1:]: Path(path).read_bytes() for path in libraries()}
    for name, data in {**contents, **(files or {})}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        (root / name).chmod(0o755)
    return root


def give(path, uid, gid):
    if os.geteuid() == 0:
        subprocess.run(["chown", "-hR", f"{uid}:{gid}", path], check=True)


def pack(entries):
    """A tar archive of bytes by name, or of a directory."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        if isinstance(entries, Path):
            archive.add(entries, ".")
        for name, data in entries.items() if isinstance(entries, dict) else ():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def configuration(layers, config):
    rootfs = {"type": "layers", "diff_ids": list(map(digest, layers))}
    return json.dumps({"architecture": "amd64", "os": "linux", "config": config,
                       "rootfs": rootfs}).encode()


def write_oci_layout(path, layers, change=lambda kind, data: data, **config):
    """`change` gets each "layer", "config", "manifest" and "index" before its digest is taken."""
    layers = [change("layer", layer) for layer in layers]
    (path / "blobs/sha256").mkdir(parents=True)

    def blob(kind, data):
        (path / "blobs" / digest(data).replace(":", "/")).write_bytes(data)
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest(data),
                "size": len(data)}

    manifest = {"schemaVersion": 2,
                "config": blob("config.v1+json", change("config", configuration(layers, config))),
                "layers": [blob("layer.v1.tar", layer) for layer in layers]}
    index = {"schemaVersion": 2, "manifests": [
        blob("manifest.v1+json", change("manifest", json.dumps(manifest).encode()))]}
    (path / "index.json").write_bytes(change("index", json.dumps(index).encode()))
    (path / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return path


def write_docker_archive(path, layers, **config):
    named = {f"{number}/layer.tar": layer for number, layer in enumerate(layers)}
    manifest = [{"Config": "config.json", "RepoTags": ["app:latest"], "Layers": list(named)}]
    path.write_bytes(pack({**named, "config.json": configuration(layers, config),
                           "manifest.json": json.dumps(manifest).encode()}))
    return path
