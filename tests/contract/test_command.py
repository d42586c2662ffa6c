"""What the job is started with."""

import os
from pathlib import Path

import pytest
from support.jobs import ending

AWKWARD = ["it's", "a  b", "", "$HOME", "`id`", "*", "x\r\ny", "\n#PBS -l nodes=99\n", "naïve", "-n", "a\\b", "a,b='c'"]


def script(path, text):
    Path(path).write_text(text)
    Path(path).chmod(0o755)
    return str(Path(path).resolve())


def test_arguments_arrive_byte_for_byte(jobs):
    words = [*map(str.encode, AWKWARD), bytes(range(1, 256))]
    jobs.run(remoteCommand="printf", args=["%s\\0", *words], outputPath=":out")
    assert Path("out").read_bytes().split(b"\0")[:-1] == words


def test_variables_arrive_byte_for_byte_and_add_to_the_inherited_ones(jobs, monkeypatch):
    monkeypatch.setenv("INHERITED", "yes")
    monkeypatch.setenv("V0", "overridden")
    monkeypatch.setenv("BASH_FUNC_module%%", "() { true; }")
    given = {f"V{index}": value for index, value in enumerate(AWKWARD)}
    given |= {"odd.name": "kept", "UID": "7", "TMPDIR": "/absent", "SLURM_CONF": "/absent", "SBATCH_WAIT": "1"}
    text = jobs.output(remoteCommand="/usr/bin/env", args=["-0"], jobEnvironment=given)
    seen = dict(entry.split("=", 1) for entry in text.split("\0")[:-1])
    assert seen.items() >= {**given, "INHERITED": "yes", "BASH_FUNC_module%%": "() { true; }"}.items()
    assert not [name for name in seen if "PYDRMAA" in name]


def test_export_limits_what_is_inherited_but_not_what_is_given(jobs, monkeypatch):
    monkeypatch.setenv("WANTED", "1")
    monkeypatch.setenv("UNWANTED", "2")
    text = jobs.output('echo "$WANTED|$UNWANTED|$SET|$GIVEN"', "--export=WANTED,SET=3", jobEnvironment={"GIVEN": "4"})
    assert text == "1||3|4\n"


def test_export_file_replaces_the_environment(jobs, monkeypatch):
    monkeypatch.setenv("UNWANTED", "2")
    Path("variables").write_bytes(b"LISTED=a b\0")
    assert jobs.output('echo "$LISTED|$UNWANTED"', "--export-file=variables") == "a b|\n"


def test_the_job_sees_slurms_variables(jobs):
    names = "JOB_NAME NTASKS CPUS_PER_TASK CPUS_ON_NODE JOB_NUM_NODES MEM_PER_NODE JOB_PARTITION SUBMIT_DIR CPU_BIND"
    text = jobs.output(
        "echo " + " ".join(f"$SLURM_{name}" for name in names.split()),
        "-N 1 -n 2 -c 3 --mem=1G -p main --cpu-bind=verbose,cores",
        jobName="align",
    )
    assert text == f"align 2 3 6 1 1024 main {os.getcwd()} verbose,cores\n"


def test_a_job_submitted_from_a_job_inherits_nothing_stale(jobs, monkeypatch):
    stale = {"SLURM_JOB_ID": "1", "SLURM_MEM_PER_NODE": "9", "SLURM_ARRAY_TASK_ID": "4", "CUDA_VISIBLE_DEVICES": "3"}
    for name, value in stale.items():
        monkeypatch.setenv(name, value)
    report = 'echo "$SLURM_JOB_ID|$SLURM_MEM_PER_NODE$SLURM_ARRAY_TASK_ID$CUDA_VISIBLE_DEVICES"'
    for job in (jobs.submit(report), jobs.submit(report, jobEnvironment=os.environ)):
        jobs.wait(job)
        assert Path(f"slurm-{job}.out").read_text() == f"{job}|\n"


def test_sbatch_variables_reach_the_job_without_shaping_it(jobs, monkeypatch):
    environ_snapshot = {"SBATCH_PARTITION": "nowhere", "SBATCH_ARRAY_INX": "1-3", "SLURM_CLUSTERS": "nowhere"}
    for name, value in environ_snapshot.items():
        monkeypatch.setenv(name, value)
    assert jobs.output('echo "$SBATCH_PARTITION|$SLURM_ARRAY_TASK_ID"') == "nowhere|\n"


def test_ways_to_name_a_program(jobs):
    spaced = script("my tool", "#!/bin/sh\nexit 7\n")
    script("local", "exit 8\n")
    script(Path.home() / "at-home", "#!/bin/sh\nexit 9\n")
    commands = {spaced: 7, "./my tool": 7, "local": 8, "$drmaa_hd_ph$/at-home": 9, "sh -c 'exit $((5 + 5))'": 10}
    ids = {command: jobs.submit(remoteCommand=command, args=[]) for command in commands}
    assert {command: ending(jobs.wait(job)) for command, job in ids.items()} == commands


def test_shell_text_is_refused(jobs):
    with pytest.raises(jobs.drmaa.InvalidAttributeValueException, match="/bin/sh -c"):
        jobs.submit(remoteCommand="echo hi > out", args=[])


def test_a_template_is_copied_at_submission(jobs):
    template = jobs.template("exit 1", jobSubmissionState="drmaa_hold")
    first = jobs.session.runJob(template)
    template.args = ["-c", "exit 2"]
    second = jobs.session.runJob(template)
    jobs.session.deleteJobTemplate(template)
    jobs.control(jobs.session.JOB_IDS_SESSION_ALL, "release")
    assert [ending(jobs.wait(job)) for job in (first, second)] == [1, 2]


def test_the_jobs_own_path_comes_before_its_directory(jobs):
    Path("bin").mkdir()
    for program in (Path("tool"), Path("bin/tool")):
        program.write_text(f"#!/bin/sh\necho {program}\n")
        program.chmod(0o755)
    assert jobs.output(remoteCommand="tool", args=[], jobEnvironment={"PATH": f"{Path.cwd()}/bin"}) == "bin/tool\n"
