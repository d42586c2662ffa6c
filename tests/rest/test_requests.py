"""A job is the same through slurmrestd as through sbatch, or it is refused."""

import json
import random
import re
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pydrmaa_slurm as drmaa
from pydrmaa_slurm.client.client import Client
from pydrmaa_slurm.slurm.tags import tag_in_input, tagged_input

EVERYWHERE = [
    *("-N2 -c3", "-w n1,n2", "-w n[1-3] -n2", "-x n[1-2]", "-N1-2 --use-min-nodes", "-n3 --spread-job", "-B 1:2:1"),
    *("--hint=memory_bound", "--hint=multithread", "--ntasks-per-core=1", "--exclusive", "--exclusive=user", "--share"),
    *("--mem=0", "--mem=1G --tmp=10", "--mem-per-gpu=1G -G1", "--gres=gpu:k80:2 --gres-flags=enforce-binding"),
    *("-G1 --gpu-bind=closest", "--gres=none", "-C 'intel&ib'", "--prefer=ib", "-t 0", "-t 9 --time-min=3"),
    *("-t 5 --deadline=2099-01-01 --signal=USR1@30", "--mail-type=ALL,TIME_LIMIT_80 --mail-user=a@b", "--nice=5"),
    *("--requeue", "--no-requeue", "--kill-on-invalid-dep=yes", "--array=1-3%2", "-J 1e3 --comment=007 -A true"),
    *("--no-kill", "--delay-boot=2", "--cpu-freq=low", "--mem-bind=local", "-p urgent,main"),
]
NOT_IN_38 = [
    *("--contiguous", "--overcommit", "--distribution=cyclic:block", "--signal=B:USR1", "--switches=1@2"),
    *("--profile=task", "--batch=ib -C ib"),
]
NOWHERE = ["--clusters=other", "--propagate=CORE", "--bbf=file", "--spank-thing=1"]
COUNTS = {
    "-N": ["1", "2", "3", "1-2", "2-3"],
    "-n": [1, 2, 4, 6],
    "-c": [1, 2, 3],
    "-G": [1, 2, 4],
    "-w": ["n1,n2"],
    **{f"--{name}=": [1, 2] for name in ("ntasks-per-node", "gpus-per-task", "gpus-per-node", "cpus-per-gpu")},
    **{f"--{name}=": [1, 2] for name in ("ntasks-per-gpu", "sockets-per-node", "ntasks-per-socket")},
    "--mincpus=": [2, 5],
    "--gres=gpu:": [1],
}
OF_THE_MOMENT = r"JobId|ArrayJobId|\w+Time|LastSchedEval|AllocNode:Sid|Command|Std\w+|SubmitLine|\w*SLUID|OOMKillStep"


@pytest.fixture
def both(rest_url, cluster, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(cluster.conf))
    with closing(Client("slurm")) as commands, closing(Client(f"rest:{rest_url}")) as rest:
        yield commands, rest


def record(client, cluster, native):
    """The controller's record of the job, or None if it is refused."""
    try:
        job = client.run_job(drmaa.JobTemplate(remoteCommand="true", nativeSpecification=f"{native} --hold"))
    except drmaa.DeniedByDrmException:
        return None
    fields = re.findall(r"(?<!\S)([A-Z][\w/:]*)=(\S*)", cluster.run("scontrol", "show", "job", job))
    # The least number of nodes shown is a guess, and TRES has the one asked for.
    fields = [(name, value.partition("-")[2] if name == "NumNodes" else value) for name, value in fields]
    return {name: value for name, value in fields if not re.fullmatch(OF_THE_MOMENT, name)}


def test_each_option_leaves_the_same_record(both, cluster):
    for native in EVERYWHERE + NOT_IN_38 * (cluster.release >= "24"):
        expected, found = (record(client, cluster, native) for client in both)
        assert expected, native
        assert found == expected, native


def test_generated_counts_leave_the_same_record_or_the_same_refusal(both, cluster):
    chance, accepted = random.Random(8), 0
    for _ in range(150):
        names = [name for name in COUNTS if chance.random() < (0.35 if len(name) == 2 else 0.1)]
        native = " ".join(f"{name}{chance.choice(COUNTS[name])}" for name in names)
        expected, found = (record(client, cluster, native) for client in both)
        assert found == expected, native
        accepted += bool(found)
    assert 100 < accepted < 150


@pytest.mark.parametrize(
    "native",
    ["-n 3 -c 5", "-N2 --exclusive -c2", "-w n1,n2 --ntasks-per-node=2 --gpus-per-node=1 --export=WANTED"],
)
def test_a_job_gets_the_same_allocation_and_variables(both, monkeypatch, native):
    monkeypatch.setenv("WANTED", "1")
    seen = []
    for client in both:
        template = drmaa.JobTemplate(remoteCommand="env", nativeSpecification=f"{native} -o out")
        assert client.wait(client.run_job(template), 60).exitStatus == 0
        seen.append(set(re.findall(r"(?m)^(?!\w*(?:JOB_?ID|_PID|_TIME|RLIMIT|SLUID))\w+=.*", Path("out").read_text())))
    assert seen[0] == seen[1]


def test_what_cannot_be_said_is_refused_by_name(rest, cluster):
    for native in NOWHERE + NOT_IN_38 * (cluster.release < "23.11"):
        with pytest.raises(drmaa.DeniedByDrmException, match=f"{native.partition('=')[0]}.* cannot be given"):
            rest.hold(native=native)
    assert not cluster.run("squeue", "-h")


def test_a_job_that_the_server_took_only_in_part_is_cancelled(proxied, proxy, cluster):
    def without_a_field(exchange):
        if cluster.release >= "23.11":
            exchange.body = exchange.body.replace(b'"memory_per_node"', b'"memory_per_rack"')
            return exchange.real()
        warnings = [{"description": 'Ignoring unknown field "memory_per_rack"'}]  # v0.0.38 would refuse the job
        return 200, json.dumps(json.loads(exchange.real()[1]) | {"warnings": warnings}).encode()

    proxy.once("submit", without_a_field)
    with pytest.raises(drmaa.DeniedByDrmException, match=r"was cancelled.*memory_per_rack"):
        proxied.hold(native="--mem=1G")
    assert not cluster.run("squeue", "-h")


def test_what_the_site_says_is_passed_on(rest, caplog):
    assert f"job {rest.hold(native='--comment=greet')}: welcome from the site" in caplog.text
    for native, words in (("-p nowhere", "Invalid partition name"), ("--comment=echo", "Unspecified error")):
        with pytest.raises(drmaa.DeniedByDrmException, match=words):
            rest.submit(native=native)


@given(st.integers(0, 2**64 - 1), st.integers(1, 2**31), st.sampled_from(["/dev/null", "/./a", "/../b", "//c/../d"]))
def test_a_mark_holds_the_tag_and_names_the_same_file(name, tasks, path):
    spelt = tagged_input(path, tag := f"{name:016x}-{tasks}")
    assert (tag_in_input(spelt), tag_in_input(path), Path(spelt).resolve()) == (tag, "", Path(path).resolve())
