"""Where the token comes from, what happens when it is refused, and that it reaches nobody else."""

import logging
import os
import pwd
import time
import traceback
from contextlib import closing
from pathlib import Path

import pytest
from support.jobs import GATED, ending
from support.proxy import Proxy

import pydrmaa_slurm as drmaa
from pydrmaa_slurm.backends.rest.tokens import TokenSource

ORDINARY = pwd.getpwnam("daemon")  # later releases take no token for nobody
SECRET = "eyJhbGciOiJIUzI1NiJ9.eyJzdW4iOiJhbm4iLCJleHAiOjl9.c2ln"


@pytest.mark.parametrize("form", ["{}", "{}\r\n\r\n", "\ufeff{}\n", "SLURM_JWT={}\n", " export SLURM_JWT='{}'"])
def test_a_token_file_as_people_save_it(form):
    Path("token").write_text(form.format(SECRET))
    token = TokenSource("token").current()
    assert (token.secret, token.user, token.expiry, SECRET in repr(token)) == (SECRET, "ann", 9, False)


@pytest.mark.parametrize("text", ["", f"{SECRET}\n{SECRET}", f"{SECRET}\r\nHost: x", SECRET * 2000, f"é{SECRET}"])
def test_a_file_that_holds_no_token_is_refused_and_not_shown(text):
    Path("token").write_text(text)
    with pytest.raises(drmaa.AuthorizationException, match="token must hold one token") as raised:
        TokenSource("token").current()
    assert SECRET not in str(raised.value)


def test_a_file_that_is_being_rewritten_keeps_its_last_token():
    source = TokenSource("token")
    with pytest.raises(drmaa.AuthorizationException, match="cannot read the token file"):
        source.current()
    Path("token").write_text(SECRET)
    token = source.current()
    for spoil in (lambda path: path.write_text(""), Path.unlink):
        spoil(Path("token"))
        assert source.current() == token


def test_a_missing_token_is_explained(rest_url, open_rest, monkeypatch):
    monkeypatch.delenv("SLURM_JWT")
    with pytest.raises(drmaa.AuthorizationException, match="there is no token: set SLURM_JWT"):
        open_rest(rest_url)


def test_a_token_with_a_wrong_signature(rest, cluster, monkeypatch):
    monkeypatch.setenv("SLURM_JWT", os.environ["SLURM_JWT"][:-8] + "A" * 8)
    for call in (rest.submit, lambda: rest.status("987654")):
        with pytest.raises(drmaa.AuthorizationException, match="the token in SLURM_JWT was refused"):
            call()
    assert not cluster.run("squeue", "-h")


def test_an_expired_token_loses_no_job_and_a_renewed_one_counts_at_once(rest_url, cluster, open_rest):
    expired = cluster.token(seconds=1)
    valid = cluster.token()
    Path("token").write_text(valid)
    jobs = open_rest(f"{rest_url}?token_file=token")
    job = jobs.start(f"{GATED}; exit 3")
    time.sleep(2)
    Path("token").write_text(expired)
    time.sleep(1)  # for which the last answer is fresh
    Path("go").touch()
    for call in (jobs.submit, lambda: jobs.control(job, "terminate"), lambda: jobs.wait(job), lambda: jobs.status(job)):
        with pytest.raises(drmaa.AuthorizationException, match=r"the token in \S+ expired \d+ s ago"):
            call()
    Path("token").write_text(valid)
    assert ending(jobs.wait(job)) == 3


def test_a_token_that_is_renewed_in_mid_request_is_tried(proxy, cluster, open_rest):
    Path("token").write_text(cluster.token(seconds=100))
    jobs = open_rest(f"{proxy.url}?token_file=token")

    def renew_and_refuse(_):
        Path("token").write_text(cluster.token())
        return 401, b"Authentication failure"

    proxy.once("submit", renew_and_refuse)
    assert ending(jobs.run("exit 3")) == 3


def test_the_token_reaches_no_job_log_or_error(proxied, proxy, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    token = os.environ["SLURM_JWT"]
    bodies = []

    def record_body(exchange):
        bodies.append(exchange.body.decode())
        return exchange.real()

    monkeypatch.setenv("HEADER", f"Bearer {token}")
    Path("variables").write_text(f"SLURM_JWT={token}\0PATH=/usr/bin:/bin\0")
    proxy.faults["submit"] = record_body
    shown = [
        proxied.output("env"),
        proxied.output("env", jobEnvironment={**os.environ, "COPY": token}),
        proxied.output("env", "--export-file=variables"),
    ]
    proxy.faults["submit"] = lambda exchange: (400, str(exchange.headers).replace("Accept", "").encode())
    with pytest.raises(drmaa.DeniedByDrmException, match=r"USER-TOKEN: \[token\]") as raised:
        proxied.submit()
    assert "does not get HEADER, COPY" in caplog.text
    assert token not in "".join([*shown, *bodies, caplog.text, *traceback.format_exception(raised.value)])


def test_a_malformed_header_that_repeats_the_token_reaches_no_log(proxied, proxy, caplog):
    caplog.set_level(logging.DEBUG)
    token = os.environ["SLURM_JWT"]
    proxy.faults["submit"] = lambda exchange: (*exchange.real(), ("not a header name", token))
    proxied.hold()
    assert token not in caplog.text


def test_the_token_does_not_follow_a_redirect(proxy, cluster, open_rest):
    jobs = open_rest(proxy.url, patience=0)
    with closing(Proxy(cluster.rest_port)) as elsewhere:
        proxy.faults["/"] = lambda exchange: (307, b"", ("Location", elsewhere.url + exchange.path))
        for call in (jobs.submit, lambda: jobs.status("1")):
            with pytest.raises(drmaa.DrmCommunicationException, match="a redirect, which is not followed"):
                call()
        assert elsewhere.calls == []


def test_an_ordinary_users_token(rest, cluster, site, monkeypatch):
    others = {"terminate": rest.start(), "suspend": rest.start(), "release": rest.hold()}
    folder = site / "ordinary"
    folder.mkdir()
    os.chown(folder, ORDINARY.pw_uid, ORDINARY.pw_gid)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("SLURM_JWT", cluster.token(ORDINARY.pw_name))
    for action, job in others.items():
        with pytest.raises(drmaa.AuthorizationException):
            rest.control(job, action)
    running = rest.start(f"{GATED}; exit $(id -u)")
    queued = rest.submit(native="--begin=now+1hour -p secret")
    rest.control(running, "suspend")
    rest.control(queued, "hold")
    assert [rest.status(job) for job in (running, queued)] == ["user_suspended", "user_on_hold"]
    cluster.run("scontrol", "hold", queued)
    rest.until(queued, "system_on_hold")
    rest.control(running, "resume")
    Path("go").touch()
    assert ending(rest.wait(running)) == ORDINARY.pw_uid
