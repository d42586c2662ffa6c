"""The same script in our adapter and in a real controller."""

import itertools
import logging
import os
import random
import re
import shlex
import shutil
import time
from contextlib import closing
from pathlib import Path

import pytest
from support.cluster import Cluster

from pydrmaa_slurm import DeniedByDrmException, DrmaaException, JobTemplate
from pydrmaa_slurm.client.client import Client
from pydrmaa_slurm.model.releases import Release
from pydrmaa_slurm.policy import LuaPolicy
from pydrmaa_slurm.policy.lua.codes import named_codes

EXAMPLE = Path(__file__).parents[2] / "examples/policy/job_submit.lua"
OBEDIENT = Path(__file__).with_name("obedient.lua")
LINES = [
    "Licenses=matlab:4",
    "AllowSpecResourcesUsage=YES",
    "PartitionName=gpu Nodes=n[1-2] MaxTime=2-0 DefaultTime=90 DefMemPerCPU=200 MaxMemPerNode=60000 MaxNodes=2",
    "PartitionName=odd Nodes=n3 State=DRAIN MinNodes=1 MaxCPUsPerNode=4 OverSubscribe=FORCE:2 AllowAccounts=a LLN=YES",
    "PartitionName=rootless Nodes=n3 DisableRootJobs=YES",
]
VARYING = "(Array)?JobId|(Submit|Accrue|Start|End)Time|.*Sched|Command|AllocNode|Reason|Priority|.*SLUID"
_later = itertools.count(int(time.time()) + 3600)


@pytest.fixture(scope="module")
def controller(site, munge):
    with closing(Cluster(site / f"policy-{next(_later)}")) as cluster:
        cluster.open(munge, name="ruled", job_submit=OBEDIENT.read_text(), lines=LINES)
        for day, name in enumerate(("course", "benchmark", "training"), 1):
            when = (f"StartTime=now+{3 * day}days", "Duration=2-0", "Flags=IGNORE_JOBS")
            cluster.run("scontrol", "create", "reservation", f"Reservation={name}", "Users=root", "Nodes=n[1-2]", *when)
        yield cluster


class Bench:
    """Submits to a controller that runs one script, with or without another in front of it."""

    def __init__(self, cluster, caplog):
        self.cluster, self.caplog = cluster, caplog

    def install(self, script):
        for file in script.parent.glob("*.lua"):
            shutil.copy(file, self.cluster.folder)
        target = shutil.copy(script, self.cluster.folder / "job_submit.lua")
        os.utime(target, (next(_later),) * 2)  # it is read again when it is newer

    def outcomes(self, specifications, policy=None):
        with closing(Client("slurm", policy)) as client:
            return {native: self.outcome(client, native) for native in specifications}

    def outcome(self, client, native):
        """The refusal, or the messages and the job."""
        self.caplog.clear()
        template = JobTemplate(remoteCommand="true", nativeSpecification=f"--begin=2037-01-01 {native}")
        try:
            job = client.run_job(template)
        except DrmaaException as refusal:
            return refusal.text
        told = [record.args[-1] for record in self.caplog.records if record.msg.startswith("job ")]
        shown = self.cluster.run("scontrol", "show", "job", job).partition("\n\n")[0]
        shown = re.sub(rf"(?<=slurm-){job}|(?<=/o-){job}|SubmitLine=.*", "", shown)
        fields = {name: value for name, value in re.findall(r"(\S+?)=(\S*)", shown) if not re.match(VARYING, name)}
        return [line.removeprefix("sbatch: ") for text in told for line in text.splitlines()], fields

    def compare(self, script, specifications):
        self.install(script)
        theirs = self.outcomes(specifications)
        self.install(OBEDIENT)
        ours = self.outcomes(specifications, LuaPolicy(script))
        return ours, theirs


@pytest.fixture
def bench(controller, monkeypatch, caplog):
    monkeypatch.setenv("SLURM_CONF", str(controller.conf))
    caplog.set_level(logging.WARNING)
    yield Bench(controller, caplog)
    controller.cancel_all()


def doing(body, native=""):
    return f"{native} --comment={shlex.quote(body)}"


def test_the_example_gives_the_same_verdicts_messages_and_jobs(bench):
    acceptable = ["course", "course -c 4 --mem=4G -t 240 -p main", "benchmark -c 8 --exclusive -N 2"]
    acceptable += ["training --gres=gpu:k80:2", "training --gpus-per-node=k80:4 -p gpu -t 5"]
    changes = ["", "-N 1", "-N 3", "-N 1-2", "-t 30", "-t 241", "-t 2-0", "-t UNLIMITED", "--mem=0", "--mem=4097"]
    changes += ["--mem=61G", "--mem-per-cpu=1G", "--mem-per-cpu=50G", "-c 4", "-c 5", "-c 9", "--gres=gpu:k80:4"]
    changes += ["--gres=gpu:1", "--gpus=2", "--exclusive", "--exclusive=user", "-s", "-p main", "-p gpu"]
    chance = random.Random(7)
    table = [f"--reservation={base} {change}" for base in acceptable[::2] for change in changes]
    table += [f"--reservation={chance.choice(acceptable)} {' '.join(chance.sample(changes, 2))}" for _ in range(30)]
    ours, theirs = bench.compare(
        EXAMPLE, ["", "-N 3 --mem=0", *(f"--reservation={each}" for each in acceptable), *table]
    )
    for native, outcome in theirs.items():
        if "Batch job submission failed" in outcome or not isinstance(outcome, str):  # not refused by sbatch itself
            assert ours[native] == outcome, native
    said = str(theirs.values())
    every_rule = [f"at most --{name}" for name in ("nodes", "time", "mem", "cpus")] + ["the time limit is"]
    every_rule += [f"use --{name}" for name in ("cpus", "gres", "exclusive", "partition")]
    assert [rule for rule in (*every_rule, "leave out --gres", "leave out --exclusive") if rule not in said] == []
    assert sum(not isinstance(outcome, str) for outcome in theirs.values()) > 20


JOB_FIELDS = """account acctg_freq admin_comment argc array_inx batch_features begin_time bitflags
    boards_per_node burst_buffer clusters container contiguous core_spec cores_per_socket cpu_freq_min cpu_freq_max
    cpu_freq_gov cpus_per_task cpus_per_tres cron_job default_account default_qos delay_boot dependency end_time
    exc_nodes extra features gres group_id immediate licenses mail_type mail_user max_cpus max_nodes mcs_label
    mem_per_tres min_cpus min_mem_per_node min_mem_per_cpu min_nodes name network nice ntasks_per_board ntasks_per_core
    ntasks_per_gpu ntasks_per_node ntasks_per_socket ntasks_per_tres num_tasks het_job_offset partition prefer
    pn_min_cpus pn_min_memory pn_min_tmp_disk power_flags priority qos reboot req_context req_nodes req_switch requeue
    reservation segment_size shared oversubscribe selinux_context site_factor sockets_per_board sockets_per_node
    spank_job_env spank_job_env_size std_err std_in std_out thread_spec threads_per_core time_limit time_min tres_bind
    tres_freq tres_per_job tres_per_node tres_per_socket tres_per_task user_id user_name wait4switch work_dir wckey
    deadline own_variables nonsense""".split()  # noqa: SIM905
PARTITION_FIELDS = """allow_accounts allow_alloc_nodes allow_groups allow_qos alternate default_time def_mem_per_cpu
    def_mem_per_node deny_accounts flag_default flags max_cpus_per_node max_cpus_per_socket max_mem_per_cpu
    max_mem_per_node max_nodes max_nodes_orig max_share max_time min_nodes name nodes priority_job_factor priority_tier
    qos state_up total_cpus total_nodes"""
RESERVATION_FIELDS = (
    "accounts duration end_time features flags full_nodes node_cnt node_list partition start_time users"
)


def test_the_script_sees_the_same(bench):
    requests = [
        "",
        "-A lab -q high -p gpu --wckey=w -J 'my job' -L matlab:2 --reservation=course -d singleton -a 1-9:2%3 -H",
        "-N 2-3 -n 6 -c 2 --mem-per-cpu=1500 -t 1-0 --time-min=5 --tmp=1G --exclusive=user --nice=5 --no-requeue",
        "--gres=gpu:k80:2 --mem=0 -t 0 -C intel --prefer=ib -w n2,n1 -x n3 -s --mail-type=ALL --mail-user=a@b",
        "-n 2 --gpus-per-task=1 --cpus-per-gpu=2 --mem-per-gpu=1G --gpu-freq=low -o out/%j -e /tmp/err -i /dev/zero",
        "--hint=multithread -S 1 --mcs-label=x --network=y --batch=intel --acctg-freq=task=9 --reboot --use-min-nodes",
        "--thread-spec=2 --export=NONE",
        "--export=HOME",
    ]
    table = [
        doing(f"show_all(job, '{' '.join(JOB_FIELDS[part::2])}') return -1", each)
        for each in requests
        for part in (0, 1)
    ]
    table += [
        doing("show_all(job.environment, 'HOME PATH ABSENT') show('uid', uid) return -1", each)
        for each in requests[-3:]
    ]
    table += [
        doing(f"show_all(part_list.{name} or {{}}, [[{PARTITION_FIELDS}]]) return -1")
        for name in ("main", "secret", "urgent", "gpu", "odd", "rootless")
    ]
    table.append(doing(f"show_all(slurm.reservations.course, '{RESERVATION_FIELDS}') return -1"))
    times = "0 5 1:30 1:0:1 2-3 2-3:4 2-3:4:5 unlimited -1 soon 1:2:3:4"
    table.append(doing(f"for t in ('{times}'):gmatch('%S+') do show(t, slurm.time_str2mins(t)) end return -1"))
    constants = "local names = {} for name, value in pairs(slurm) do if type(value) == 'number' and not"
    constants += (
        " (name:find('^E[^RX]') or name:find('^SLURM')) then names[#names + 1] = name end end table.sort(names)"
    )
    table.append(doing(f"{constants} show_all(slurm, table.concat(names, ' ') .. ' CLUSTER_NAME') return -1"))
    ours, theirs = bench.compare(OBEDIENT, table)
    for native in table:
        assert theirs[native].endswith("Batch job submission failed: Unspecified error")
        assert ours[native].splitlines() == theirs[native].splitlines(), native


def test_what_the_script_returns_means_the_same(bench):
    release = Release.parse(bench.cluster.release)
    results = [*(f"slurm.{name}" for name in named_codes(release)), "nil", "true", "false", "'no'"]
    results += ["'-1'", "0.5", "1", "22", "-2", "2066", "slurm.MISSPELT"]
    table = [doing(f"slurm.log_user('%d%%\\n\\nof %s', 5, 'é') slurm.user_msg(7) return {each}") for each in results]
    ours, theirs = bench.compare(OBEDIENT, table)
    assert ours == theirs


WRITES = [
    ("job.partition = 'gpu' job.account = 'lab' job.name = 'new name' job.licenses = 'matlab:2'", ""),
    ("job.partition = '' job.features = '' job.exc_nodes = '' job.gres = ''", "-p gpu -C ib -x n1 --gres=gpu:1"),
    ("job.features = job.features .. '&ib' job.prefer = 'intel' job.req_nodes = 'n1'", "-C intel"),
    ("job.time_limit = 90.9 job.time_min = '10'", "-t 5"),
    ("job.time_limit = slurm.INFINITE", "-t 5"),
    ("job.time_limit = slurm.NO_VAL job.cpus_per_task = slurm.NO_VAL", "-t 5 -p gpu"),
    ("job.min_mem_per_cpu = 1234", "--mem=4G"),
    ("job.pn_min_memory = 1234", "--mem-per-cpu=4G"),
    ("job.pn_min_memory = slurm.MEM_PER_CPU + 4096", ""),
    ("job.min_mem_per_node = 2000 job.pn_min_tmp_disk = 77", ""),
    ("job.gres = 'gpu:k80:2'", "--gpus-per-node=1"),
    ("job.tres_per_node = job.tres_per_node:gsub('1$', '3')", "--gres=gpu:1"),
    ("job.tres_per_job = job.tres_per_job:gsub('1$', '2')", "--gpus=1"),
    ("job.shared = 0", "-s"),
    ("job.oversubscribe = slurm.NO_VAL16", "--exclusive"),
    ("job.shared = slurm.JOB_SHARED_USER", ""),
    ("job.num_tasks = 4 job.min_cpus = 4 job.min_nodes = 2 job.max_nodes = 2", "-n 1 -N 1"),
    ("job.max_nodes = 1", "-n 2"),
    ("job.cpus_per_task = 4 job.pn_min_cpus = 4 job.min_cpus = 4", "-c 2"),
    ("job.nice = slurm.NICE_OFFSET + 50 job.requeue = 0 job.contiguous = 1 job.delay_boot = 90", ""),
    ("job.mail_type = slurm.MAIL_JOB_END + slurm.MAIL_JOB_TIME890 job.mail_user = 'a@b'", ""),
    ("job.begin_time = job.begin_time + 60 job.dependency = 'singleton'", ""),
    ("job.array_inx = job.array_inx .. '%2'", "-a 1-5"),
    ("job.std_out = '/tmp/o-%j' job.std_err = job.work_dir .. '/e' job.work_dir = '/tmp'", ""),
    ("job.bitflags = job.bitflags + slurm.KILL_INV_DEP + slurm.SPREAD_JOB job.req_switch = 1 job.wait4switch = 70", ""),
    ("job.nonsense = 1 job.user_id = 5 job.gres = 'gpu:1' show_all(job, 'nonsense user_id gres tres_per_node')", ""),
]


def test_writes_give_the_same_job(bench):
    ours, theirs = bench.compare(OBEDIENT, [doing(body, native) for body, native in WRITES])
    for native, outcome in theirs.items():
        assert not isinstance(outcome, str), native
        assert ours[native] == outcome, native


def test_writes_that_the_controller_refuses_are_refused(bench):
    other = "gres:" if bench.cluster.release >= "23.11" else "gres/"
    writes = [f"job.tres_per_{unit} = '{prefix}gpu:1'" for unit in ("node", "job", "task") for prefix in ("", other)]
    writes += ["job.gres = 'none'", "job.array_inx = 'x'", "job.features = 'a&'", "job.min_nodes, job.max_nodes = 3, 2"]
    ours, theirs = bench.compare(OBEDIENT, [doing(body, "-n 1") for body in writes])
    for native, outcome in theirs.items():
        assert "Batch job submission failed" in outcome, native
        assert "cannot be set to" in ours[native], native


def test_messages_on_an_accepted_job_are_logged_by_both(bench):
    ours, theirs = bench.compare(OBEDIENT, [native := doing("slurm.log_user('welcome')")])
    assert ours[native][0] == theirs[native][0] == ["welcome"]


def test_a_reservation_made_during_a_session_is_seen(bench, monkeypatch):
    monkeypatch.setattr("pydrmaa_slurm.client.submit.policy_check._SOONEST_REFRESH", 0)
    job = JobTemplate(remoteCommand="true")
    job.nativeSpecification = doing("show('known', slurm.reservations.late ~= nil) return -1", "--reservation=late")
    with closing(Client("slurm", OBEDIENT)) as client:
        with pytest.raises(DeniedByDrmException, match="known=false"):
            client.run_job(job)
        settings = ("Reservation=late", "Users=root", "Nodes=n3", "StartTime=now+1day", "Duration=5")
        bench.cluster.run("scontrol", "create", "reservation", *settings)
        with pytest.raises(DeniedByDrmException, match="known=true"):
            client.run_job(job)
