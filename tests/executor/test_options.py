from datetime import timedelta
from pathlib import Path

import pytest

import pydrmaa_slurm as drmaa


def test_keywords_lie_between_the_category_and_the_specification(executors):
    Path.home().joinpath(".slurm_drmaa.conf").write_text('job_categories: { big: "-c 8 --mem=1G -A lab -t 9" }')
    Path("sub").mkdir()
    job = executors("sim").submit(
        ["true"], "--hold --mem-per-cpu=10", category="big", cpus=2, memory="2G", time=timedelta(seconds=61),
        name="a -p b", directory=Path("sub"), stdout="a:b", partition=None,
    ).descriptor  # fmt: skip
    assert (job.cpus_per_task, job.mem_per_node, job.mem_per_cpu, job.account) == (2, None, 10, "lab")
    assert (job.time_limit, job.name, job.partition, job.stdout) == (2, "a -p b", None, f"{Path.cwd()}/sub/a:b")


@pytest.mark.parametrize(
    ("argv", "options", "error", "words"),
    [
        ("echo hi", {}, TypeError, "list of words"),
        ([], {}, drmaa.InvalidArgumentException, "names no program"),
        (["echo", None], {}, TypeError, "not NoneType"),
        (["echo", "a\0"], {}, drmaa.InvalidAttributeValueException, "NUL"),
        (["true"], {"mem": 1}, TypeError, "no keyword 'mem'.* memory"),
        (["true"], {"memory": "1G --hold"}, drmaa.InvalidAttributeValueException, "memory: "),
        (["true"], {"time": timedelta()}, drmaa.InvalidArgumentException, "time must be"),
        (["true"], {"environment": {"A": None}}, TypeError, "variable A"),
        (["true"], {"directory": "absent"}, drmaa.InvalidAttributeValueException, "absent"),
        (["true"], {"after": [None]}, TypeError, "after takes"),
        (["true"], {"after": "99999999"}, drmaa.InvalidJobException, "knows no job"),
    ],
)
def test_bad_input_is_named_and_submits_nothing(simulated, mocker, argv, options, error, words):
    submit = mocker.spy(simulated.client.backend, "submit")
    with pytest.raises(error, match=words):
        simulated.submit(argv, **options)
    with pytest.raises(error, match=words):
        simulated.submit_many([["true"], argv], **options)
    assert not submit.called


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"stdout": "all.log"}, "overwrite"),
        ({"native": "-e %A.log"}, "overwrite"),
        ({"native": "--array=1-2"}, "only throttle"),
        ({"max_running": 0}, "above 0"),
    ],
)
def test_what_many_commands_cannot_share(simulated, options, words):
    with pytest.raises(drmaa.DrmaaException, match=words):
        simulated.submit_many([["true"]] * 2, **options)
