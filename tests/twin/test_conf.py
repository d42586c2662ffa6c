"""Reading a site's configuration."""

import sys
from pathlib import Path

import attrs
import pytest
from support.jobs import Jobs
from support.twins import SITE, write_conf

import pydrmaa_slurm as drmaa
from pydrmaa_slurm.twin.arithmetic import UNLIMITED
from pydrmaa_slurm.twin.cluster import Memory
from pydrmaa_slurm.twin.conf.load import load_cluster

PARTITION = "PartitionName=p Nodes=ALL Default=YES"


def load(*texts):
    return load_cluster(str(write_conf(*texts)))


def essence(cluster):
    shapes = [attrs.astuple(shape) for shape in cluster.shapes]
    return cluster.node_names, shapes, cluster.features, [attrs.astuple(each) for each in cluster.partitions.values()]


def test_ranges_defaults_sets_and_includes():
    Path("parts").mkdir()
    write_conf("NodeName=gpu[08-10] Gres=gpu:a100:4(S:0-1),fast:no_consume:1 Feature=big", name="parts/lab.conf")
    cluster = load(r"""
        ClusterName=Lab   # a comment
        DefMemPerNode=500
        NodeName=DEFAULT Sockets=2 CoresPerSocket=8 RealMemory=1000
        NodeName=DEFAULT ThreadsPerCore=2
        NodeName=c[9-10],c1 \
            MemSpecLimit=100 Reason="kept \# here" CoreSpecCount=2
        Include parts/%c.conf
        NodeSet=large Feature=big
        DownNodes=c9 State=DRAIN
        PartitionName=DEFAULT MaxTime=1-00:00:00 DefaultTime=10:00
        PartitionName=a Nodes=c1,large DefMemPerCPU=7 Default=yes
        PartitionName=b Nodes="" MaxTime=UNLIMITED
    """)
    a, b = cluster.partitions.values()
    assert cluster.node_names == ("c1", "c9", "c10", "gpu08", "gpu09", "gpu10")
    assert [(shape.cpus, shape.memory) for shape in cluster.kinds] == [(28, 900), (32, 1000)]
    assert (cluster.hosts(a.nodes), cluster.hosts(cluster.down), b.nodes) == ("c1,gpu[08-10]", "c9", 0)
    assert (a.max_time, a.default_time, b.max_time) == (1440, 10, UNLIMITED)
    assert (a.default_memory, b.default_memory, cluster.default_partition) == (Memory(7, True), Memory(500), "a")


@pytest.mark.parametrize(
    ("node", "shape"),
    [
        ("", (1, 1, 1)),
        ("CPUs=12", (12, 1, 1)),
        ("Procs=12 CoresPerSocket=3 ThreadsPerCore=2", (2, 3, 2)),
        ("CPUs=6 Sockets=2 CoresPerSocket=3 ThreadsPerCore=2", (2, 3, 1)),
        ("CPUs=7 Sockets=2 CoresPerSocket=3", (2, 3, 1)),
        ("Boards=2 SocketsPerBoard=2 CoresPerSocket=3", (4, 3, 1)),
    ],
)
def test_a_nodes_shape_is_completed_as_slurm_does(node, shape):
    [found] = load(f"NodeName=n1 {node}", PARTITION).shapes
    assert (found.sockets, found.cores, found.threads) == shape


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: "\ufeff" + text.strip(),
        lambda text: text.replace("\n", "  \r\n\r\n"),
        lambda text: text.replace("=", " = ").replace("    ", "\t"),
        lambda text: text.replace("NodeName", "nodename").replace("DEFAULT", "default").replace("CR_Core", "cr_core"),
        lambda text: text.replace(" Features", " \\ # more\r\n Features"),
    ],
)
def test_how_it_was_typed_makes_no_difference(retype):
    Path("other.conf").write_bytes(retype(SITE).encode())
    assert essence(load_cluster("other.conf")) == essence(load(SITE))


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("NodeName=n2 CPUs=many", "CPUs=many: expected a whole number"),
        ("NodeName=n[3-2]", "not a rising range"),
        ("NodeName=n1", "defined twice"),
        ("NodeName=n2 RealMemroy=1", "no such key"),
        ("NodeName=n2 Gres=gpu:4:", "Gres=gpu:4:"),
        ("NodeName=n[2-70000]", "limit"),
        ("NodeName=n2 Sockets=999999 CoresPerSocket=999999", "at most"),
        ('NodeName=n2 Reason="open', "never closed"),
        ("PartitionName=q Nodes=n9", "no NodeName line defines n9"),
        ("PartitionName=q MaxTime=1h", "expected a time"),
        ("PartitionName=q State=SLEEPY", "expected one of"),
        ("SelectTypeParameters=CR_Core,CR_Socket", "only one"),
        ("just words", "expected Key=Value"),
        ("Include missing.conf", "cannot read"),
        ("Include slurm.conf", "includes itself"),
    ],
)
def test_a_broken_file_gets_file_and_line(line, problem):
    conf = write_conf("# the site", "NodeName=n1", line, PARTITION)
    with pytest.raises(drmaa.DrmsInitException, match=f"slurm.conf:3: .*{problem}"):
        drmaa.Session.initialize(f"sim:{conf}")


@pytest.mark.parametrize(
    ("path", "problem"), [("missing", "No such file"), ("/dev/zero", "limit"), ("/dev/null", "no Node")]
)
def test_what_is_no_configuration_is_refused(path, problem):
    with pytest.raises(drmaa.DrmsInitException, match=problem):
        drmaa.Session.initialize(f"sim:{path}")


def test_only_what_would_change_allocation_is_reported(twin, caplog):
    write_conf("Name=gpu File=/dev/nvidia0 Cores=0-3", name="gres.conf")
    jobs = twin(
        "SlurmdLogFile=/x\nSomethingNew=1\nPreemptType=preempt/none\nPriorityWeightAge=5\nTopologyPlugin=topology/tree",
        "PartitionName=shared Nodes=n1 OverSubscribe=FORCE:4 AllowGroups=ALL",
    )
    jobs.submit(native="--switches=1 --reboot")
    reported = [message.partition(" is not modelled")[0].rpartition("/work/")[2] for message in caplog.messages]
    assert reported == [
        "slurm.conf:18: TopologyPlugin=topology/tree",
        "slurm.conf:19: OverSubscribe=FORCE:4",
        "gres.conf:1: Cores=0-3",
        "--switches",
    ]


def test_jobs_outlive_a_session_until_the_file_changes():
    with Jobs(drmaa, f"sim:{write_conf(SITE)}") as jobs:
        job = jobs.hold()
        jobs.reopen()
        jobs.control(job, "terminate")
        write_conf(SITE, "PartitionName=new Nodes=n3")
        jobs.reopen()
        assert jobs.output("echo $SLURM_JOB_NODELIST $SLURM_CLUSTER_NAME", "-p new") == "n3 lab\n"


def test_reservations_are_read_as_scontrol_prints_them(twin):
    write_conf(
        """
        ReservationName=class StartTime=1999-01-01T00:00:00 EndTime=2099-01-01T00:00:00 Duration=365-00:00:00
           Nodes=n[2-3] NodeCnt=2 Features=(null) PartitionName=short Flags= TRES=cpu=16
           Users=root Accounts=(null) Licenses=(null) State=ACTIVE
        """,
        name="reservations.conf",
    )
    jobs = twin()
    status = jobs.cluster.status(jobs.submit(native="--reservation=class -N 2"))
    assert (status.hosts, status.partition) == ("n[2-3]", "short")


def test_the_lua_script_sees_the_twin_and_is_never_skipped(twin, monkeypatch):
    Path("job_submit.lua").write_text("""
        function slurm_job_submit(job, partitions, uid)
            if job.time_limit <= partitions.short.max_time then job.partition = "short" end
            if slurm.reservations.class then job.reservation = "class" end
            return slurm.SUCCESS
        end
        function slurm_job_modify() end
    """)
    jobs = twin("JobSubmitPlugins=lua")
    assert [jobs.cluster.status(jobs.submit(native=f"-t {minutes}")).partition for minutes in (30, 31)] == [
        "short",
        "main",
    ]
    jobs.cluster.reserve("class", "n3")
    assert jobs.cluster.status(jobs.submit()).hosts == "n3"
    for name in [name for name in sys.modules if name.startswith("lupa.")] + ["lupa"]:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(drmaa.DrmsInitException, match=r"\[lua\]"):
        twin("JobSubmitPlugins=lua")
