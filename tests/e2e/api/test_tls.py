"""The controller's side of TLS: what it speaks, and how its certificate is replaced."""

import http.client
import shutil
import signal
import socket
import ssl
import warnings

import pytest
from harness import Client, Host, run, wait_for
from harness.certificates import Pair, openssl
from harness.fleet import BRISK
from harness.sandbox import Sandbox
from harness.sockets import MIB, Wire, head, held_poll, limit_descriptors

EXPIRY = "tenure_tls_certificate_expiry_timestamp_seconds"


@pytest.fixture
def authority(tmp_path):
    return Pair.issue(tmp_path, "authority")


@pytest.fixture
def served(tmp_path, authority):
    return Pair.issue(tmp_path, "served", issuer=authority)


@pytest.fixture
def start_secure(start_controller, authority, served):
    return lambda **options: start_controller(
        steady=True, tls_cert=served.certificate, tls_key=served.key,
        ca_file=authority.certificate, **options)


@pytest.fixture
def secure(start_secure):
    return start_secure()


def handshake(controller, context=None):
    context = context or ssl.create_default_context(cafile=controller.ca_file)
    plain = socket.create_connection(("127.0.0.1", controller.port), timeout=60)
    return context.wrap_socket(plain, server_hostname="127.0.0.1")


def served_name(controller):
    with handshake(controller) as connection:
        return connection.getpeercert()["subject"][0][0][1]


def test_a_reload_changes_the_certificate_and_drops_nothing(secure, tmp_path, authority, served):
    host = Host(secure, "h1").join()
    term, kept = host.term, secure.kept_connection().sock
    assert secure.metric(EXPIRY) == served.expiry()
    with handshake(secure) as poll:
        poll.sendall(held_poll(host))
        renewed = Pair.issue(tmp_path, "renewed", days=90, issuer=authority)
        shutil.copy(renewed.certificate, served.certificate)
        shutil.copy(renewed.key, served.key)
        secure.send_signal(signal.SIGHUP)
        wait_for(lambda: served_name(secure) == "renewed")

        assert secure.metric(EXPIRY) == renewed.expiry()
        assert host.lease().expect()["term"] == term
        assert secure.kept_connection().sock is kept
        secure.place(id="after-reload")
        work = http.client.HTTPResponse(poll)
        work.begin()
        assert b"after-reload" in work.read()


def lock_key(pair, _):
    pair.key.write_text(openssl("pkey", "-in", pair.key, "-aes256", "-passout", "pass:phrase"))
    return pair.key


def mismatch_key(pair, other):
    return shutil.copy(other.key, pair.key)


def truncate_certificate(pair, _):
    pair.certificate.write_bytes(pair.certificate.read_bytes()[:200])
    return pair.certificate


def remove_key(pair, _):
    pair.key.unlink()
    return pair.key


@pytest.mark.parametrize("spoil", [lock_key, mismatch_key, truncate_certificate, remove_key])
def test_bad_files_are_named_and_never_served(secure, authority, served, spoil):
    expiry = served.expiry()
    spoiled = spoil(served, authority)
    secure.send_signal(signal.SIGHUP)
    secure.wait_log(f"cannot use {spoiled}")
    assert served_name(secure) == "served" and secure.metric(EXPIRY) == expiry

    secure.stop()
    refused = run(*secure.argv)
    assert refused.returncode != 0 and f"cannot use {spoiled}" in refused.stderr


def test_a_certificate_without_its_key_is_refused(database, served):
    refused = run("tenured", "--listen", "127.0.0.1:0", "--database", database.conninfo,
                  "--tls-cert", served.certificate)
    assert refused.returncode != 0 and "key" in refused.stderr


def test_a_chain_saved_on_windows_is_served_whole(start_secure, tmp_path, authority, served):
    middle = Pair.issue(tmp_path, "middle", issuer=authority)
    leaf = Pair.issue(tmp_path, "leaf", issuer=middle)
    chain = leaf.certificate.read_text() + middle.certificate.read_text()
    served.certificate.write_text(chain, encoding="utf-8-sig", newline="\r\n")
    served.key.write_text(leaf.key.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert served_name(start_secure()) == "leaf"


def test_plaintext_is_never_served_on_the_tls_port(secure):
    with Wire(secure, head("POST", "/v1/agents/h1/lease")) as wire:
        assert b"HTTP" not in wire.rest()
    assert secure.items("/v1/agents") == []


def test_tls_before_1_2_is_refused_even_where_the_system_allows_it(start_secure, tmp_path):
    lax = tmp_path / "openssl.cnf"
    lax.write_text("openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n"
                   "[c]\nMinProtocol = TLSv1\nCipherString = ALL:@SECLEVEL=0\n")
    secure = start_secure(env={"OPENSSL_CONF": lax})
    context = ssl.create_default_context(cafile=secure.ca_file)
    context.set_ciphers("ALL:@SECLEVEL=0")
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    handshake(secure, context).close()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_1
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        handshake(secure, context)


def test_an_oversized_body_is_refused_in_json(secure):
    secure.post("/v1/schedule", b" " * 17 * MIB).expect(413, "too_large")


def test_input_behind_a_held_request_waits_its_turn(secure):
    with handshake(secure) as connection:
        connection.sendall(held_poll(Host(secure, "h1").join()))
        connection.sendall(head("GET", "/nowhere", "Connection: close"))
        secure.place(id="awaited")
        with connection.makefile("rb") as replies:
            work, missing = replies.read().split(b"HTTP/1.1 ")[1:]
    assert b"awaited" in work and missing.startswith(b"404")


def test_unfinished_handshakes_do_not_keep_a_new_host_out(secure, cleanup):
    limit_descriptors(secure, 256)
    flood = [cleanup.enter_context(Wire(secure, b"\x16\x03\x01\x02\x00\x01")) for _ in range(400)]
    assert Host(Client(secure.url, ca_file=secure.ca_file), "new").join().term
    assert flood[0].hung_up()


@pytest.mark.slow
def test_expired_certificate_only_freezes_replace_copies_until_it_is_renewed(
        start_controller, start_agent, tmp_path, authority, served):
    controller = start_controller(tls_cert=served.certificate, tls_key=served.key,
                                  ca_file=authority.certificate, **BRISK)
    agent = start_agent(controller, "a", ca_file=authority.certificate)
    kept = Sandbox(controller, command="exec sleep 600")
    replaceable = Sandbox(controller, on_host_loss="replace", command="exec sleep 600")
    pids = [agent.pids(box.id) for box in (kept, replaceable)]
    valid = served.certificate.read_text()

    # Open connections outlast a certificate, so it takes a restart for hosts to meet the expiry.
    openssl("x509", "-x509toreq", "-in", served.certificate, "-key", served.key,
            "-copy_extensions", "copy", "-out", tmp_path / "request")
    openssl("x509", "-req", "-in", tmp_path / "request", "-copy_extensions", "copy", "-days", 0,
            "-CA", authority.certificate, "-CAkey", authority.key, "-out", served.certificate)
    controller.stop()
    controller.start()
    agent.wait_log("certificate has expired")
    wait_for(lambda: agent.frozen(replaceable.id))
    assert not agent.frozen(kept.id)
    status = run("tenure", "status", "--url", controller.url, "--ca-file", authority.certificate)
    assert status.returncode == 1 and "expired" in status.stderr

    served.certificate.write_text(valid)
    controller.send_signal(signal.SIGHUP)
    wait_for(lambda: not agent.frozen(replaceable.id))
    assert controller.metric(EXPIRY) == served.expiry()
    assert [agent.pids(box.id) for box in (kept, replaceable)] == pids
    assert replaceable.wait("running")["fencing_token"] == replaceable.created["fencing_token"]


def test_the_command_line_verifies_the_chain_and_the_name_and_names_the_fix(secure):
    trusting = ["--ca-file", secure.ca_file]
    assert run("tenure", "hosts", "--url", secure.url, *trusting).returncode == 0
    other_name = secure.url.replace("127.0.0.1", "localhost")
    for flags in ["--url", secure.url], ["--url", other_name, *trusting]:
        done = run("tenure", "hosts", *flags)
        assert done.returncode == 1
        assert "--ca-file" in done.stderr and "is it running?" not in done.stderr
