"""Different commands in job arrays."""

import os
import subprocess
from concurrent.futures import wait
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pydrmaa_slurm as drmaa
from pydrmaa_slurm.backends.base import Traits
from pydrmaa_slurm.client.submit.bulk import split_commands
from pydrmaa_slurm.config import Config
from pydrmaa_slurm.executor.options import describe_many
from pydrmaa_slurm.slurm.script import batch_script

AWKWARD = ["", "a b", "'\"\\", "$(touch x) `y` *", "\r\n#SBATCH -H\n", b"\xff\x01\x7f", "é", "$drmaa_hd_ph$", "%j"]


def limit(executor, mocker, **limits):
    backend = executor.client.backend
    mocker.patch.object(backend, "traits", return_value=backend.traits(None)._replace(**limits))


def arrays(futures):
    return list(dict.fromkeys(future.id.partition("_")[0] for future in futures))


def test_each_command_gets_its_own_words_files_and_outcome(executor, mocker):
    limit(executor, mocker, index_limit=4)
    words = [word for word in AWKWARD if isinstance(word, str) or not executor.client.contact.startswith("rest")]
    failing = ["sh", "-c", "echo $SLURM_ARRAY_TASK_ID $SECRET >&2; exit 7"]
    commands = [*(["printf", "[%s]", word] for word in words), failing, ["no-such-program"]]
    *echoes, failed, absent = futures = executor.submit_many(
        iter(commands), stdout="out/%a", stderr="%j/errors", environment={"SECRET": "hush"}
    )
    assert (len(arrays(futures)), wait(futures, 60).not_done) == (3, set())
    assert [Path(f"out/{index}").read_bytes() for index in range(len(words))] == [
        b"[%s]" % os.fsencode(word) for word in words
    ]
    assert [each.result().jobId for each in echoes] == [each.id for each in echoes]
    assert (failed.exception().stderr, failed.descriptor.command) == (f"{len(words)} hush", tuple(failing))
    assert (absent.exception().info.exitStatus, absent.stderr) == (127, Path.cwd() / absent.id / "errors")


@settings(max_examples=25)
@given(st.lists(st.binary(max_size=300).filter(lambda word: b"\0" not in word), min_size=1, max_size=6))
def test_scripts_fit_and_run_the_right_command(words):
    job = describe_many([["printf", "%s", word] for word in words], "", {}, None, Config())
    outputs = []
    for part in split_commands(job, Traits(task_limit=4, script_limit=2400)):
        assert len(part.commands) <= 4
        assert Path("script").write_bytes(os.fsencode(batch_script(part, []))) <= 2400
        for task in part.array.indices():
            outputs.append(subprocess.check_output(["bash", "script"], env={"SLURM_ARRAY_TASK_ID": str(task)}))
    assert outputs == words


def test_the_clusters_real_limits_are_kept_and_secrets_stay_out_of_scripts(cluster, executors):
    executor = executors("slurm")
    large = executor.submit_many([["true", "x" * 100_000]] * 50, "--hold")
    many = executor.submit_many([["echo", index] for index in range(1100)], "--hold", environment={"KEY": "hush"})
    assert (len(arrays(large)), len(arrays(many)), len({each.id for each in many})) == (2, 2, 1100)
    script = cluster.run("scontrol", "write", "batch_script", arrays(many)[1], "-")
    assert (script.endswith("echo 1099"), "hush" in script) == (True, False)
    executor.cancel(large + many)
    assert cluster.run("squeue", "-h", "-t", "pending") == ""


def test_a_command_too_large_for_any_script_stops_all(simulated, mocker):
    limit(simulated, mocker, script_limit=2000)
    with pytest.raises(drmaa.InvalidAttributeValueException, match=r"command 1 has 2,0.* max_script_size"):
        simulated.submit_many([["touch", "ran"], ["true", "x" * 2000]])
    simulated.shutdown()
    assert (os.listdir(), simulated.submit_many([])) == ([], [])


def test_the_cap_holds_across_arrays_even_if_one_is_cancelled(simulated, mocker):
    limit(simulated, mocker, task_limit=2)
    futures = simulated.submit_many([["sh", "-c", "mkdir alone && sleep 0.2 && rmdir alone"]] * 6, max_running=1)
    simulated.cancel(futures[2:4])
    assert [each.exception(60) for each in futures[:2] + futures[4:]] == [None] * 4


def interrupt_third_submission(executor, mocker, error):
    limit(executor, mocker, task_limit=2)
    backend = executor.client.backend
    mocker.patch.object(backend, "submit", wraps=backend.submit, side_effect=[mocker.DEFAULT, mocker.DEFAULT, error])


def test_a_later_refusal_tells_which_jobs_exist(simulated, mocker):
    interrupt_third_submission(simulated, mocker, drmaa.DeniedByDrmException("too many"))
    with pytest.raises(drmaa.PartlySubmittedException, match=r"code 17: only the first 4 of 7 .*: too many") as raised:
        simulated.submit_many([["echo", index] for index in range(7)])
    futures = raised.value.futures
    assert ", ".join(arrays(futures)) in raised.value.text
    assert [each.result(60) and each.stdout.read_text() for each in futures] == ["0\n", "1\n", "2\n", "3\n"]


def test_ctrl_c_part_of_the_way_cancels_what_that_call_submitted(simulated, mocker):
    earlier = simulated.submit(["true"], "--hold")
    interrupt_third_submission(simulated, mocker, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        simulated.submit_many([["true"]] * 7, "--hold")
    orphans = [simulated.attach(int(earlier.id) + offset) for offset in (1, 2)]
    assert [each.exception(60).state for each in orphans] == ["CANCELLED"] * 2
    assert earlier.state == "user_on_hold"
