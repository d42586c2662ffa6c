"""libdrmaa.so in its hosts. The contract suite covers what it does with jobs."""

import ctypes
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.jobs import Jobs, need, output_of, python

from pydrmaa_slurm import Session

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def library_in_use(request, library, monkeypatch):
    """Point the programs that a test starts at the library, on the test's backend or else on the simulator."""
    contact = "sim"
    if "contact" in request.fixturenames:
        contact = request.getfixturevalue("contact")
    monkeypatch.setenv("DRMAA_LIBRARY_PATH", library)
    monkeypatch.setenv("PYDRMAA_SLURM_CONTACT", contact)


@pytest.fixture(scope="module")
def client(library, tmp_path_factory):
    """The path of client.c's program, built against the library."""
    if not shutil.which("cc"):
        need("no C compiler")
    folder = os.path.dirname(library)
    program = tmp_path_factory.mktemp("c") / "client"
    flags = ["-Wall", "-Wextra", "-Werror", "-pthread", f"-I{folder}", f"-L{folder}", f"-Wl,-rpath,{folder}"]
    subprocess.run(["cc", HERE / "client.c", *flags, "-ldrmaa", "-o", program], check=True)
    return program


def test_all_36_functions_are_exported(library):
    header = Path(library).with_name("drmaa.h").read_text()
    names = re.findall(r"^(?:int |void |const char \*)(drmaa_\w+)\(", header, re.MULTILINE)
    assert len({name for name in names if hasattr(ctypes.CDLL(library), name)}) == 36


def test_a_c_program_with_no_python_variables(client, contact):
    environment = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "SLURM_CONF": os.environ.get("SLURM_CONF", "")}
    if "SLURM_JWT" in os.environ:
        environment["SLURM_JWT"] = os.environ["SLURM_JWT"]
    if contact == "slurm":
        environment["PATH"] = os.path.dirname(shutil.which("sbatch")) + ":/usr/bin:/bin"
    done = subprocess.run([client, contact], env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_c_program_is_told_when_there_is_no_python(client):
    done = subprocess.run([client, "sim"], env={"PYDRMAA_SLURM_PYTHON": "/absent"}, capture_output=True, text=True)
    assert (done.returncode, "shared libpython" in done.stderr) == (1, True)


def test_an_engine_in_another_environment_sees_none_of_our_packages(stock):
    Path("packages").mkdir()
    Path("packages/drmaa").symlink_to(Path(stock.__file__).parent)
    (Path.home() / ".slurm_drmaa.conf").write_text("job_categories: {default: '-J named'}")
    program = """
import importlib.util, sys
sys.path.append("packages")
import drmaa
with drmaa.Session() as session:
    job = session.runJob(drmaa.JobTemplate(remoteCommand="sh", args=["-c", "exit ${#SLURM_JOB_NAME}"]))
    print(session.wait(job).exitStatus, importlib.util.find_spec("pytest"))
"""
    assert subprocess.check_output([sys.executable, "-I", "-S", "-c", program], text=True) == "5 None\n"


@pytest.mark.parametrize(("number", "raised"), [(signal.SIGINT, "KeyboardInterrupt"), (signal.SIGTERM, "SystemExit")])
def test_a_signal_interrupts_a_wait_and_the_job_can_be_waited_for_again(contact, number, raised):
    program = """
        import os, signal, sys, threading, drmaa
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        with drmaa.Session() as session:
            job = session.runJob(drmaa.JobTemplate(remoteCommand="true", nativeSpecification="--hold"))
            threading.Timer(0.5, os.kill, (os.getpid(), int(sys.argv[1]))).start()
            try:
                session.wait(job)
            except BaseException as error:
                print(type(error).__name__, error.__context__)
            session.control(job, "terminate")
            print(session.wait(job).wasAborted)
    """
    assert output_of(python(program, str(int(number)))).split() == [raised, "None", "True"]


def test_a_fault_in_python_becomes_an_error_code(stock, mocker, capfd):
    mocker.patch.object(Session, "runJob", side_effect=ZeroDivisionError("é" * 2000))
    with Jobs(stock, "sim") as jobs, pytest.raises(stock.InternalException, match=r"ZeroDivisionError\('éé"):
        jobs.submit()
    assert capfd.readouterr() == ("", "")


def test_a_failed_bulk_and_a_second_delete_do_not_crash_the_stock_package(stock):
    with Jobs(stock, "sim") as jobs:
        template = jobs.template()
        template.delete()
        for call in (template.delete, lambda: jobs.session.runBulkJobs(template, 1, 2, 1)):
            with pytest.raises(stock.InvalidArgumentException, match="deleted"):
                call()


def test_threads_that_fail_at_once_get_their_own_codes(stock):
    def fail(index):
        try:
            if index % 2:
                stock.Session.jobStatus("é" * index)  # a malformed id
            else:
                stock.Session.wait("1", -index - 2)  # a timeout below -1
        except stock.errors.DrmaaException as error:
            return type(error)

    with Jobs(stock, "sim"), ThreadPoolExecutor(8) as pool:
        assert list(pool.map(fail, range(2000))) == [stock.InvalidArgumentException, stock.InvalidJobException] * 1000


def test_memory_stays_flat_over_a_hundred_thousand_cycles():
    program = """
        import drmaa
        def cycles(count):
            for _ in range(count):
                with drmaa.JobTemplate(remoteCommand="true", args=["x" * 500], nativeSpecification="-H") as template:
                    job = session.runJob(template)
                    assert template.args
                session.control(job, "terminate")
                session.jobStatus(job)
                session.wait(job)
            return int(open("/proc/self/statm").read().split()[1]) * 4096
        with drmaa.Session() as session:
            before = cycles(10_000)
            print(cycles(90_000) - before)
    """
    assert int(output_of(python(program), 300)) < 4_000_000


def test_greenlets_share_a_session(contact):
    program = """
        import gevent.monkey; gevent.monkey.patch_all()
        import drmaa, gevent.pool

        def run(code):
            return session.wait(session.runJob(drmaa.JobTemplate(remoteCommand=f"sh -c 'exit {code}'"))).exitStatus

        with drmaa.Session() as session:
            print(*gevent.pool.Pool().map(run, range(5)))
    """
    assert output_of(python(program)) == "0 1 2 3 4"


def test_ruffus_runs_unmodified(contact):
    pipeline = """
        import drmaa, os
        from ruffus import merge, originate, pipeline_run
        from ruffus.drmaa_wrapper import run_job
        from ruffus.ruffus_exceptions import RethrownJobError

        def on_cluster(command):
            native = "--mem=1G -t 0:05"
            return run_job(command, drmaa_session=session, job_other_options=native, working_directory=os.getcwd())

        @originate(["a", "b"])
        def make(target):
            assert on_cluster(f"echo $SLURM_MEM_PER_NODE > {target}; echo said") == (["said\\n"], [])

        @merge(make, "never")
        def fail(sources, target):
            on_cluster("exit 3")

        with drmaa.Session() as session:
            try:
                pipeline_run([fail], multithread=2, verbose=0)
            except RethrownJobError as error:
                print(error.job_exceptions[0][2])
    """
    assert output_of(python(pipeline)).endswith("JobFailed")
    assert Path("a").read_text() == Path("b").read_text() == "1024\n"
