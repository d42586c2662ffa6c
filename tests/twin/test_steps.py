"""srun and scontrol inside a simulated job."""

import os
import re
from pathlib import Path

import pytest
from support.cluster import until
from support.jobs import GATED, ending

from pydrmaa_slurm.twin.instances import simulators

THREADED = "NodeName=t1 CoresPerSocket=2 ThreadsPerCore=2\nPartitionName=t Nodes=t1"


def masks(jobs, step, native="-p t --exclusive"):
    output = jobs.output(f"srun {step} true 2>&1 | sort", native)
    return re.findall(r"mask 0x(\w+)", output) or output


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("-n4 --cpu-bind=v,threads", "1 10 2 20"),
        ("-n4 --cpu-bind=v,threads -m block:block", "1 2 4 8"),
        ("-n2 -c2 --cpu-bind=v,threads -m block:fcyclic", "11 22"),
        ("-n4 --cpu-bind=v,cores", "3 30 c c0"),
        ("-n2 -c4 --cpu-bind=v,cores", "f f0"),
        ("-n3 --cpu-bind=v,sockets", "f f0 f"),
        ("-n2 --cpu-bind=v,ldoms", "f f0"),
        ("-n3 --cpu-bind=v,rank", "1 2 4"),
        ("-n3 --cpu-bind=v,rank_ldom", "f f0 f"),
        ("-n5 --cpu-bind=v,map_cpu:7*2,0x1", "80 80 2 80 80"),
        ("-n3 --cpu_bind=v,mask_cpu:c0,3", "c0 3 c0"),
        ("-n3 --cpu-bind=v,map_ldom:1,2", "f0 f f0"),
        ("-n2 --cpu-bind=v,mask_ldom:2,3", "f0 ff"),
        ("-n2 --cpu-bind=sockets --mem-bind=v,local", "1 2"),
    ],
)
def test_masks_on_two_sockets_with_threads(twin, step, expected):
    assert masks(twin(THREADED, virtual=False), step) == expected.split()


def test_a_binding_stays_inside_the_jobs_cpus(twin):
    jobs = twin(THREADED, virtual=False)
    assert "allocated CPUs are: 0x03." in masks(jobs, "--cpu-bind=v,map_cpu:2", "-p t")
    assert "Entire node must be allocated for verbose,rank" in masks(jobs, "--cpu-bind=v,rank", "-p t")


def test_the_mask_is_folded_onto_this_machine_and_can_come_from_the_job(twin):
    allowed = sorted(os.sched_getaffinity(0))
    script = "srun -l grep -oP 'Cpus_allowed_list:\\s*\\K.*' /proc/self/status | sort"
    output = twin(virtual=False).output(script, "-n 2 --exclusive --cpu-bind=map_cpu:7,4")
    assert output == f"0: {allowed[7 % len(allowed)]}\n1: {allowed[4 % len(allowed)]}\n"


def test_steps_take_turns_unless_each_has_its_own_cores(twin):
    jobs = twin(virtual=False)
    alone = "sh -c 'mkdir lock && sleep 0.2 && rmdir lock'"
    assert jobs.output(f"srun -n1 {alone} & srun -n1 {alone} & wait", "-n 2") == ""
    meet = "sh -c 'touch $CUDA_VISIBLE_DEVICES; until [ -e 0 -a -e 1 ]; do sleep 0.05; done'"
    assert jobs.output(f"for each in 1 2; do srun -n1 --exact -G1 {meet} & done; wait", "-n 2 --gres=gpu:2") == ""


def test_input_files_and_arguments_reach_the_tasks(sim):
    script = """echo in | srun -o 'out%t' sh -c 'cat; printf "<%s>" "$@"' sh -l '' --exclusive "a b"; cat out0 out1"""
    assert sim.output(script, "-n 2") == "in\n<-l><><--exclusive><a b>" * 2


@pytest.mark.parametrize(
    ("command", "code", "words"),
    [
        ("srun sh -c 'exit $((SLURM_PROCID * 3))'", 3, "task 1: Exited with exit code 3"),
        ("srun -K sh -c '[ $SLURM_PROCID = 0 ] && sleep 600'", 143, "task 0: Terminated"),
        ("srun -n1 missing", 2, "missing: No such file"),
        ("srun -n3 true", 1, "More processors requested than permitted"),
        ("srun -n x true", 1, "--ntasks cannot take 'x'"),
        ("srun --multi-prog file", 1, "not recognized by the simulator's srun"),
        ("scontrol show job 5", 1, "Invalid job id"),
        ("scontrol update job 5", 1, "the simulator has only"),
    ],
)
def test_failures(sim, command, code, words):
    assert ending(sim.run(command, "-n 2", outputPath=":log")) == code
    assert words in Path("log").read_text()


def test_a_warning_without_b_goes_to_the_steps(twin):
    jobs = twin(virtual=False)
    simulators[jobs.contact.removeprefix("sim:")].clock.minute = 1
    assert ending(jobs.run(f"""srun sh -c "trap 'exit 42' USR1; {GATED}" """, "-t 100 --signal=USR1@5820")) == 42


def test_cancelling_a_job_ends_its_tasks(sim):
    job = sim.start("srun sh -c 'echo $$ > draft; mv draft pid; exec sleep 600'")
    until(Path("pid").exists)
    sim.control(job, "terminate")
    until(lambda: not Path(f"/proc/{Path('pid').read_text().strip()}").exists())


def test_scontrol_describes_this_job_and_others(twin):
    jobs = twin(virtual=False)
    held = jobs.hold(jobName="other")
    output = jobs.output(
        f"scontrol -d show job $SLURM_JOB_ID; scontrol -o show job={held}", "-n3 -G p40:1 --mem=2G -t 90"
    )
    for words in ("JobState=RUNNING", "TimeLimit=01:30:00", "NumNodes=1 NumCPUs=3 NumTasks=3", "MinMemoryNode=2G"):
        assert words in output
    assert "Nodes=n2 CPU_IDs=0-1,4 Mem=2048 GRES=gpu:p40:1(IDX:2)" in output
    assert re.search(f"^JobId={held} JobName=other .* JobState=PENDING Reason=JobHeldUser", output, re.MULTILINE)


def test_a_job_sees_only_the_gpus_that_it_was_given(twin, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    jobs = twin(virtual=False)
    jobs.start(native="-w n1 --gres=gpu:1")
    seen = [jobs.output("echo ${CUDA_VISIBLE_DEVICES-unset}", native) for native in ("-w n1 --gres=gpu:2", "")]
    assert seen == ["1,2\n", "unset\n"]
