"""How to test a job_submit.lua without a cluster: `pip install 'pydrmaa-slurm[lua]' pytest`, then `pytest`."""

from pathlib import Path

import pytest

import pydrmaa_slurm as drmaa
from pydrmaa_slurm.policy import LuaPolicy

SCRIPT = Path(__file__).with_name("job_submit.lua")


@pytest.fixture(scope="module", params=["22.05", "24.11"])
def policy(request):
    """The release that the cluster runs, and the one that it will be upgraded to."""
    return LuaPolicy(SCRIPT, release=request.param)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--reservation=course -N 2", "ask for at most --nodes=1"),
        ("--reservation=course -t 5:00:00", "ask for at most --time=240 (minutes)"),
        ("--reservation=course --mem=5G", "ask for at most --mem=4G"),
        ("--reservation=course --mem=0", "ask for at most --mem=4G"),
        ("--reservation=course -c 4 --mem-per-cpu=2G", "ask for at most --mem=4G"),
        ("--reservation=course -c 5", "ask for at most --cpus-per-task=4"),
        ("--reservation=course --gpus=1", "leave out --gres and --gpus"),
        ("--reservation=course --exclusive", "leave out --exclusive"),
        ("--reservation=course -p gpu", "use --partition=main, or leave it out"),
        ("--reservation=benchmark -c 8", "use --exclusive"),
        ("--reservation=benchmark --exclusive", "use --cpus-per-task=8"),
        ("--reservation=training", "use --gres=gpu:k80:2 or --gres=gpu:k80:4"),
        ("--reservation=training --gres=gpu:k80:3", "use --gres=gpu:k80:2 or --gres=gpu:k80:4"),
    ],
)
def test_a_refusal_says_what_to_change(policy, options, advice):
    verdict = drmaa.explain(options, policy=policy).verdict
    assert not verdict.accepted
    assert [message.partition(": ")[2] for message in verdict.messages] == [advice]


def test_what_is_left_out_is_filled_in(policy):
    verdict = drmaa.explain("--reservation=training -N 1 --gres=gpu:k80:2", policy=policy).verdict
    assert verdict.accepted
    assert verdict.changes == {"partition": "gpu", "time_limit": 1440}
    assert verdict.messages == ("reservation training: the time limit is 1440 minutes",)


def test_other_jobs_are_left_alone(policy):
    verdict = drmaa.explain("-N 3 --mem=0 --exclusive", policy=policy).verdict
    assert (verdict.accepted, verdict.changes, verdict.messages) == (True, {}, ())


def test_a_program_sees_the_refusal_as_it_would_from_the_cluster(policy):
    job = drmaa.JobTemplate(remoteCommand="true", nativeSpecification="--reservation=course -N 2")
    with drmaa.Session("sim", policy=policy) as session, pytest.raises(drmaa.DeniedByDrmException, match="--nodes=1"):
        session.runJob(job)
