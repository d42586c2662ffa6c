"""The contact string, and the ways to reach slurmrestd."""

import os
import shutil
import ssl
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from support.cluster import NOBODY, free_ports, until
from support.jobs import Jobs, ending, need, passes_in_a_fork
from support.proxy import Proxy

import pydrmaa_slurm as drmaa
from pydrmaa_slurm.backends import connect
from pydrmaa_slurm.backends.rest.address import Address, read_address
from pydrmaa_slurm.model.releases import API_VERSIONS

SECRET = "eyJhush.hush.hush"


@pytest.mark.parametrize(
    ("argument", "address"),
    [
        (" HTTPS://Head.example:6820/ ", Address("https", "head.example", 6820)),
        ("https://head.example/slurm-api/", Address("https", "head.example", None, "/slurm-api")),
        ("http://[::1]:6820?api=v0.0.41&user=ann", Address("http", "::1", 6820, user="ann", versions=(41,))),
        ("http://head.example:1?allow_http=Yes", Address("http", "head.example", 1)),
        ("http://localhost?token_file=/a%26b/c+d", Address("http", "localhost", token_file="/a&b/c+d")),
        ("unix:/run/rest.sock", Address("unix", "/run/rest.sock")),
        ("unix:///run/rest.sock?min_job_age=0", Address("unix", "/run/rest.sock", min_job_age=0)),
    ],
)
def test_an_address_is_read_with_its_options(argument, address):
    assert read_address(argument) == address


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        *((text, "must look like") for text in ("", "head:6820", "ftp://head", "https://", "https://h:x", "unix:")),
        ("http://head.example:6820", "allow_http=yes"),
        ("http://127.0.0.1.example", "allow_http=yes"),
        ("http://head.example?allow_http=no", "allow_http=yes"),
        (f"https://ann:{SECRET}@head.example", "no credentials"),
        (f"https://head.example?token={SECRET}", "no option token; it has token_file"),
        (f"https://head.example?{SECRET}", "no such option"),
        (f"https://head.example?token_file={SECRET}", "not the token itself"),
        ("https://head.example?api=v0.0.39", "v0.0.38 or"),
        ("https://head.example?min_job_age=-1", "whole number"),
    ],
)
def test_a_bad_address_is_explained_without_being_repeated(argument, words):
    with pytest.raises(drmaa.InvalidContactStringException, match=words) as raised:
        read_address(argument)
    assert "hush" not in str(raised.value)


def test_a_missing_urllib3_is_explained(mocker):
    mocker.patch("pydrmaa_slurm.backends.find_spec", return_value=None)
    with pytest.raises(drmaa.DrmsInitException, match=r"\[rest\]"):
        connect("rest:unix:absent")


def test_nothing_listens():
    for address in (f"http://127.0.0.1:{free_ports(1)[0]}", "unix:absent"):
        with pytest.raises(drmaa.DrmsInitException, match="cannot connect to slurmrestd"):
            connect(f"rest:{address}")


def test_a_server_that_is_not_slurmrestd(proxy):
    messages = {
        (404, b"no"): "none of the versions v0.0.38, v0.0.40",
        (200, b"<p>Log in"): "Log in",
    }
    for answer, words in messages.items():
        proxy.faults["/"] = lambda _, answer=answer: answer
        with pytest.raises(drmaa.DrmsInitException, match=words):
            connect(f"rest:{proxy.url}")


def test_every_version_that_the_server_has_works_and_the_newest_is_chosen(proxy, cluster):
    working = []
    for version in API_VERSIONS:
        try:
            with Jobs(drmaa, f"rest:{proxy.url}/prefix?api=v0.0.{version}") as jobs:
                tasks = jobs.bulk(range(2, 5), "exit $SLURM_ARRAY_TASK_ID", "--hold")
                jobs.control(tasks[1], "terminate")
                jobs.control(jobs.session.JOB_IDS_SESSION_ALL, "release")
                assert [ending(jobs.wait(task)) for task in tasks] == [2, "aborted", 4]
                assert jobs.session.drmsInfo == f"SLURM {cluster.release}"
            working.append(version)
        except drmaa.DrmsInitException:
            continue
    proxy.calls.clear()
    connect(f"rest:{proxy.url}").close()
    assert proxy.calls[-1][0] == f"GET /slurm/v0.0.{working[0]}/ping"


def test_connections_are_kept_but_not_shared_with_a_child(proxied, proxy):
    proxy.calls.clear()
    for _ in range(10):
        proxied.hold()
    assert passes_in_a_fork(proxied.hold)
    *parent_peers, child_peer = [peer for line, peer in proxy.calls if "submit" in line]
    assert len(set(parent_peers)) <= 2  # the watcher may have one in use
    assert child_peer not in parent_peers


def test_a_restart_of_slurmrestd_goes_unnoticed(rest, cluster):
    job = rest.hold("exit 3")
    cluster.stop("slurmrestd")
    cluster.rest_url()
    rest.control(job, "release")
    assert ending(rest.wait(job)) == 3


def test_tls_is_verified(rest_url, cluster, open_rest):
    if not shutil.which("openssl"):
        need("not installed: openssl")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out cert"
    subprocess.run(["openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"], capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    with closing(Proxy(cluster.rest_port, context)) as proxy:
        for url in (proxy.url, proxy.url.replace("127.0.0.1", "localhost") + "?ca_file=cert"):
            with pytest.raises(drmaa.DrmsInitException, match="certificate is not trusted"):
                connect(f"rest:{url}")
        with pytest.raises(drmaa.DrmsInitException, match=r"cannot read certificates from .*absent"):
            connect(f"rest:{proxy.url}?ca_file=absent")
        assert proxy.calls == []
        jobs = open_rest(f"{proxy.url}?ca_file=cert")
        assert passes_in_a_fork(jobs.run)
        assert ending(jobs.run("exit 3")) == 3


@pytest.mark.parametrize("authentication", ["jwt", "local"])
def test_a_unix_socket(rest_url, cluster, site, monkeypatch, authentication):
    folder = site / f"socket-{authentication}"
    folder.mkdir()
    os.chown(folder, NOBODY.pw_uid, NOBODY.pw_gid)
    cluster.start_rest("private", f"unix:{folder}/rest", authentication)
    if authentication == "local":
        monkeypatch.delenv("SLURM_JWT")

    def work():
        os.chdir(folder)
        if authentication == "local":
            os.setgid(NOBODY.pw_gid)
            os.setuid(NOBODY.pw_uid)
        with Jobs(drmaa, f"rest:unix:{folder}/rest") as jobs:
            assert jobs.output("id -u") == f"{os.getuid()}\n"

    try:
        until(Path(folder, "rest").exists)
        assert passes_in_a_fork(work)
    finally:
        cluster.stop("private")
