"""The submitting process, its user and its environment."""

import logging
import os
import signal
from pathlib import Path

import pytest
from support.cluster import NOBODY, rest_obstacle, until
from support.jobs import GATED, ending, need, output_of, passes_in_a_fork, python

from pydrmaa_slurm.backends import connect
from pydrmaa_slurm.model.job_id import JobId


@pytest.fixture
def as_nobody(site, slurm):
    """Run a function in a child that has given up root, in a folder of its own."""
    folder = site / f"nobody-{os.urandom(4).hex()}"
    folder.mkdir()
    os.chown(folder, NOBODY.pw_uid, NOBODY.pw_gid)

    def run(function):
        def child():
            os.chdir(folder)
            os.setgroups([])
            os.setgid(NOBODY.pw_gid)
            os.setuid(NOBODY.pw_uid)
            function()

        assert passes_in_a_fork(child)
        return folder

    return run


def test_an_ordinary_user_can_do_everything_to_their_own_jobs(slurm, as_nobody):
    def work():
        hidden = slurm.hold("exit 3", "-p secret")
        job = slurm.start(f"sh -c 'echo $$ > pid; {GATED}'; exit 4")
        slurm.control(job, "suspend")
        assert (slurm.status(job), slurm.status(hidden)) == ("user_suspended", "user_on_hold")
        pid = until(lambda: Path("pid").read_text().strip())
        until(lambda: Path(f"/proc/{pid}/stat").read_text().split()[2] == "T")
        slurm.control(job, "resume")
        assert slurm.status(job) == "running"
        slurm.control(hidden, "release")
        Path("go").touch()
        assert [ending(slurm.wait(each)) for each in (hidden, job)] == [3, 4]

    as_nobody(work)


def test_an_ordinary_user_cannot_touch_anothers_job(slurm, as_nobody):
    running, held = slurm.start(), slurm.hold()

    def meddle():
        for job, action in ((running, "terminate"), (running, "suspend"), (held, "release")):
            with pytest.raises(slurm.drmaa.AuthorizationException):
                slurm.control(job, action)

    as_nobody(meddle)
    assert (slurm.status(running), slurm.status(held)) == ("running", "user_on_hold")


def test_a_job_submitted_as_another_user_is_followed(slurm, as_nobody):
    own = slurm.hold()
    job = (as_nobody(lambda: Path("id").write_text(slurm.submit("sleep 2; exit 6"))) / "id").read_text()
    assert (ending(slurm.wait(job)), slurm.status(own)) == (6, "user_on_hold")


def test_a_job_sent_with_plain_sbatch_is_followed(slurm, cluster):
    array = cluster.run("sbatch", "--parsable", "-a", "1-2", "-o", os.devnull, "--wrap=exit $SLURM_ARRAY_TASK_ID")
    assert [ending(slurm.wait(job)) for job in (f"{array}_2", array)] == [2, 1]
    assert ending(slurm.wait(cluster.field(f"{array}_1", "JobID"))) == 1


def test_where_a_jobs_errors_go(slurm):
    jobs = [slurm.hold(native=native) for native in ("-o out -e err", "-o out", "")]
    files = [connect("slurm").error_file(JobId(job)).replace("%j", job) for job in jobs]
    assert files == [os.path.abspath(name) for name in ("err", "out", f"slurm-{jobs[2]}.out")]


def test_ambient_filters_hide_no_job(slurm, monkeypatch):
    filters = {"SQUEUE_STATES": "S", "SQUEUE_PARTITION": "urgent", "SQUEUE_FORMAT2": "Name", "SQUEUE_USERS": "nobody"}
    filters |= {"SCANCEL_PARTITION": "urgent", "SCANCEL_INTERACTIVE": "1", "SLURM_TIME_FORMAT": "relative"}
    for name, value in filters.items():
        monkeypatch.setenv(name, value)
    held, job = slurm.hold(), slurm.submit("exit 4")
    assert (ending(slurm.wait(job)), slurm.status(held)) == (4, "user_on_hold")
    slurm.control(held, "terminate")
    assert int(slurm.wait(held).resourceUsage["submission_time"]) > 0


def test_secrets_stay_off_command_lines_logs_and_the_script(slurm, cluster, wrap, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    need(rest_obstacle())
    monkeypatch.setenv("SLURM_JWT", token := cluster.token())
    wrap("sbatch", 'cp "${@: -1}" script; real')
    given = {**os.environ, "GIVEN": "hush-given"}
    text = slurm.output(
        'echo "$SLURM_JWT|$GIVEN|$EXPORTED"', "--export=ALL,EXPORTED=hush-exported", jobEnvironment=given
    )
    assert text == "|hush-given|hush-exported\n"
    shown = caplog.text + "".join(wrap.calls("sbatch")) + Path("script").read_text()
    assert ("hush" in shown, token in shown) == (False, False)


def test_a_job_is_suspended_with_a_token(slurm, cluster, monkeypatch):
    need(rest_obstacle())
    monkeypatch.setenv("SLURM_JWT", cluster.token())  # 22.05 then answers in a form that scontrol cannot read
    job = slurm.start()
    for action, state in [("suspend", "user_suspended"), ("resume", "running")]:
        slurm.control(job, action)
        assert slurm.status(job) == state


def test_a_host_that_ignores_sigchld(slurm):
    previous = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert ending(slurm.run("exit 3")) == 3
        with pytest.raises(slurm.drmaa.DeniedByDrmException):
            slurm.submit(native="-p nowhere")
    finally:
        signal.signal(signal.SIGCHLD, previous)


def test_the_process_can_end_while_threads_wait_and_its_jobs_carry_on(slurm):
    program = """
        import threading, time, pydrmaa_slurm as drmaa
        drmaa.Session.initialize()
        job = drmaa.Session.runJob(drmaa.JobTemplate(remoteCommand="true", nativeSpecification="--hold"))
        threading.Thread(target=drmaa.Session.wait, args=(job,), daemon=True).start()
        time.sleep(0.5)
        print(job)
    """
    assert slurm.status(output_of(python(program))) == "user_on_hold"


def test_what_the_site_says_about_an_accepted_job_is_logged(slurm, caplog):
    job = slurm.hold(native="--comment=greet")
    assert f"job {job}: sbatch: " in caplog.text
    assert "welcome from the site" in caplog.text


def test_a_newer_sbatch_gets_the_options_that_the_table_lacks(slurm, wrap):
    wrap("sbatch", 'arguments=("${@/--spank-thing=*/--nice}"); real')
    slurm.hold(native="--spank-thing='a b'")
    assert "--spank-thing=a b" in wrap.calls("sbatch")[0]
