"""Policies in front of a backend, from Python, from slurm_drmaa.conf and in `explain`."""

import json
import pickle
from contextlib import closing
from pathlib import Path

import attrs
import pytest
from support.jobs import Jobs

import pydrmaa_slurm as drmaa
from pydrmaa_slurm import cli
from pydrmaa_slurm.client.client import Client
from pydrmaa_slurm.client.submit import policy_check as screening
from pydrmaa_slurm.client.submit.guard import SubmissionGuard
from pydrmaa_slurm.policy import Refusal, Site, current_site, tell

REFUSED = "sbatch: error: Batch job submission failed: Unspecified error"
RENAMING = "import attrs\ndef policy(job):\n    return attrs.evolve(job, name=job.name + '-site')\nother = policy\n"


def job(native=""):
    return drmaa.JobTemplate(remoteCommand="printenv", args=["SLURM_JOB_NAME"], nativeSpecification=f"-o out {native}")


def rename(job):
    tell("renamed")
    if job.comment:
        raise Refusal("no comments", "at\nall")
    return attrs.evolve(job, name="renamed")


@pytest.fixture
def configure(monkeypatch):
    def write(text):
        Path("etc").mkdir(exist_ok=True)
        Path("etc/slurm_drmaa.conf").write_text(text)
        monkeypatch.setenv("SLURM_DRMAA_CONF", str(Path("etc/slurm_drmaa.conf").absolute()))

    return write


def test_a_policy_rewrites_and_refuses_on_every_backend(contact, caplog):
    with drmaa.Session(contact, policy=rename) as session:
        session.wait(session.runJob(job()))
        assert Path("out").read_text() == "renamed\n"
        assert "job printenv: renamed" in caplog.messages
        with pytest.raises(drmaa.DeniedByDrmException) as refusal:
            session.runBulkJobs(job("--comment=x -o logs/%j"), 1, 2, 1)
    lines = [f"sbatch: error: {line}" for line in ("renamed", "no comments", "at", "all")]
    assert refusal.value.text.splitlines() == [*lines, REFUSED]
    assert not Path("logs").exists()


def test_a_bare_initialize_keeps_the_sessions_policy():
    session = drmaa.Session(policy=rename)
    session.initialize("sim")
    try:
        with pytest.raises(drmaa.DeniedByDrmException, match="no comments"):
            session.runJob(job("--comment=x"))
    finally:
        session.exit()


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (lambda job: None, "must return a JobDescriptor"),
        (lambda job: 1 / 0, r"test_base\.py:\d+: ZeroDivisionError"),
        (lambda job: attrs.evolve(job, gres="gpu:1"), "set gres to 'gpu:1'"),
        (lambda job: attrs.evolve(job, time_limit=1.5), "set time_limit to 1.5"),
    ],
)
def test_a_faulty_policy_refuses(policy, cause):
    with drmaa.Session("sim", policy=policy) as session, pytest.raises(drmaa.DeniedByDrmException, match=cause):
        session.runJob(job())


def test_a_refusal_survives_pickling():
    refusal = Refusal("a", reason="why")
    copy = pickle.loads(pickle.dumps(refusal))
    assert (str(copy), copy.text, copy.messages, copy.reason) == (str(refusal), refusal.text, ("a",), "why")


def test_a_bulk_may_be_throttled_but_not_renumbered(script):
    with closing(Client("sim", script("job.array_inx = job.comment"))) as client:
        ((tasks, submitted),) = client.launch(
            drmaa.explain(job("-a 1-5:2 --comment=1-5:2%1")).descriptor, range(1, 6, 2), SubmissionGuard()
        )
        assert (len(tasks), submitted.array.throttle) == (3, 1)
        client.synchronize([str(task.id) for task in tasks], 60, True)
        with pytest.raises(drmaa.ConflictingAttributeValuesException, match="from 1-3 to 1-2"):
            client.run_bulk(job("--comment=1-2"), 1, 3, 1)


@pytest.mark.parametrize("name", ["rules.py", "rules.py:other", "site_rules:policy", "rules.lua"])
def test_the_configured_policy_has_the_last_word(configure, script, monkeypatch, name):
    configure(f'pool_delay: 5, policy: "{name}"')
    Path("etc/rules.py").write_text(RENAMING)
    Path("site_rules.py").write_text(RENAMING)
    monkeypatch.syspath_prepend(".")
    script("job.name = job.name .. '-site'", name="etc/rules.lua")
    with drmaa.Session("sim", policy=rename) as session:
        session.wait(session.runJob(job()))
    assert Path("out").read_text() == "renamed-site\n"


def test_the_configured_policy_reaches_the_stock_package(configure, script, stock):
    configure("policy: rules.lua, policy_release: 24.05, policy_lua: 5.2")
    script("slurm.log_user('%s in %s', job.gres, _VERSION) return slurm.ERROR", name="etc/rules.lua")
    with Jobs(stock, "sim") as jobs, pytest.raises(stock.DeniedByDrmException, match=r"gres/gpu:1 in Lua 5\.2"):
        jobs.submit(native="--gres=gpu:1")


@pytest.mark.parametrize(
    ("value", "cause"),
    [("absent.lua", "No such file"), ("'absent:policy'", "No module"), ("'os:sep'", "no function"), ("{}", "string")],
)
def test_a_policy_that_cannot_be_loaded_stops_the_session(configure, value, cause):
    configure(f"\npolicy: {value}")
    with pytest.raises(drmaa.DrmsInitException, match=rf"slurm_drmaa\.conf:2: .*{cause}"):
        drmaa.Session.initialize("sim")


def test_a_later_file_can_switch_the_policy_off(configure):
    (Path.home() / ".slurm_drmaa.conf").write_text("policy: absent.lua")
    configure('policy: ""')
    assert drmaa.explain("").verdict is None


def test_the_cluster_is_asked_seldom_and_an_outage_is_ridden_out(mocker):
    def policy(job):
        raise Refusal(current_site().cluster_name)

    def submit(client):
        with pytest.raises(drmaa.DeniedByDrmException, match="big"):
            client.run_job(job())

    with closing(Client("sim", policy)) as client:
        answers = [Site(cluster_name="big"), drmaa.DrmCommunicationException("down")]
        asked = mocker.patch.object(client.backend, "site", side_effect=answers)
        submit(client)
        submit(client)
        assert asked.call_count == 1
        mocker.patch.object(screening, "SITE_LIFETIME", 0)
        submit(client)
        assert asked.call_count == 2


@pytest.mark.cluster("recorded")
def test_a_script_sees_the_users_accounting(cluster, script):
    body = "slurm.log_user('%s %d', job.default_account, slurm.get_qos_priority('normal')) return slurm.ERROR"
    with closing(Client("slurm", script(body))) as client, pytest.raises(drmaa.DeniedByDrmException, match="root 0"):
        client.run_job(job())


class TestExplain:
    BODY = """job.partition, job.account, job.environment.KEY = 'gpu', '', 'secret'
        slurm.log_user('%s on %s', job.gres, slurm.CLUSTER_NAME)
        return job.comment and slurm.ESLURM_INVALID_ACCOUNT or slurm.SUCCESS"""

    @pytest.fixture
    def explain(self, script, capfd, monkeypatch):
        monkeypatch.setenv("PATH", "")  # a machine without Slurm
        return lambda *words: (
            cli.main(["explain", "--policy", str(script(self.BODY)), *words]),
            capfd.readouterr().out,
        )

    def test_it_shows_the_verdict_the_messages_and_the_changes(self, explain):
        code, text = explain("--release", "23.11", "-A a --gres=gpu:1")
        assert code == 0
        for line in ("policy: accepted", "  message: gres/gpu:1 on cluster", "  rewritten: partition: unset -> gpu",
                     "  rewritten: account: a -> unset", "  rewritten: environment: unset -> KEY"):  # fmt: skip
            assert line in text.splitlines()
        assert "no cluster answered" in text
        assert "--partition=gpu" in text
        assert "secret" not in text

    def test_a_refusal_shows_no_command(self, explain):
        code, text = explain("--gres=gpu:1", "--comment=x")
        assert code == 1
        assert "policy: refused (Invalid account" in text
        assert "sbatch" not in text

    def test_json(self, explain):
        report = json.loads(explain("--json", "--gres=gpu:1")[1])
        assert report["fields"]["partition"] == {"value": "gpu", "origin": "policy"}
        assert report["policy"] == {
            "accepted": True,
            "reason": None,
            "messages": ["gres:gpu:1 on cluster"],
            "rewritten": {"environment": {"from": None, "to": ["KEY"]}, "partition": {"from": None, "to": "gpu"}},
        }

    def test_the_cluster_is_asked_by_default(self, cluster, script, capfd):
        assert cli.main(["explain", "--policy", str(script("slurm.user_msg(part_list.secret.nodes)"))]) == 0
        assert "message: n[1-3]" in capfd.readouterr().out
