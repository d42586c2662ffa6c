"""Throw-away Slurm clusters on loopback, each kept wholly inside one folder."""

import functools
import os
import pwd
import secrets
import shutil
import signal
import socket
import stat
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

SLURM_PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")
ACCOUNTING_PROGRAMS = ("slurmdbd", "mariadbd", "mariadb-install-db")
_PATH = os.environ["PATH"]  # before any test puts a wrapper on it
NOBODY = pwd.getpwnam("nobody")
HOST = socket.gethostname().partition(".")[0]


def obstacle(programs):
    """Why these daemons cannot be started here, or None."""
    if missing := [name for name in programs if not shutil.which(name)]:
        return f"not installed: {', '.join(missing)}"
    return "starting Slurm needs root" if os.geteuid() else None


@functools.cache
def rest_obstacle():
    """Why the Slurm on PATH cannot serve its REST API, or None."""
    programs = Path(shutil.which("slurmctld", path=_PATH)).resolve().parent
    plugins = [*programs.parent.glob("lib*/slurm*/auth_jwt.so"), *programs.parent.glob("lib/*/slurm*/auth_jwt.so")]
    return None if plugins and (programs / "slurmrestd").exists() else "not installed: slurmrestd with JWT"


def until(condition, seconds=30, what="a condition"):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return result


def free_ports(count):
    """Below the ephemeral range, and each claimed against other test processes for as long as this one lives."""
    ports = []
    while len(ports) < count:
        port, claim = 20000 + secrets.randbelow(12000), socket.socket(socket.AF_UNIX)
        with claim, suppress(OSError):
            claim.bind(f"\0pydrmaa-slurm-test-port-{port}")
            socket.create_server(("127.0.0.1", port)).close()
            claim.detach()
            ports.append(port)
    return ports


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def settings(**values):
    return "".join(f"{key}={value}\n" for key, value in values.items() if value is not None)


class Daemons:
    """Foreground daemons that share a folder and are stopped together."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.conf = self.folder / "slurm.conf"
        self.environment = {"PATH": _PATH, "SLURM_CONF": str(self.conf)}
        self.running = {}

    def start(self, name, *command, **options):
        with open(self.folder / f"{name}.log", "ab") as log:
            self.running[name] = subprocess.Popen(
                command,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **{"env": self.environment, **options},
            )

    def stop(self, name):
        daemon = self.running.pop(name)
        daemon.send_signal(signal.SIGCONT)
        daemon.terminate()
        with suppress(subprocess.TimeoutExpired):
            daemon.wait(10)
        daemon.kill()
        daemon.wait()

    def close(self):
        for name in reversed(list(self.running)):
            self.stop(name)

    def run(self, *command, check=True):
        done = subprocess.run(command, env=self.environment, cwd=self.folder, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()


class Munge(Daemons):
    """munged, and the key for tokens."""

    def open(self):
        self.socket, self.jwt_key = self.folder / "socket", self.folder / "jwt"
        for key in (self.folder / "key", self.jwt_key):
            key.touch(0o600)
            key.write_bytes(os.urandom(128))
        self.settings = {"AuthInfo": f"socket={self.socket}"}
        if not rest_obstacle():
            self.settings |= {"AuthAltTypes": "auth/jwt", "AuthAltParameters": f"jwt_key={self.jwt_key}"}
        files = [f"--{kind}-file={self.folder / kind}" for kind in ("key", "pid", "seed")]
        self.start("munged", "munged", "--foreground", "--force", f"--socket={self.socket}", *files)
        until(self.socket.exists, what="munged")


class Accounting(Daemons):
    """slurmdbd and its MariaDB."""

    def open(self, munge):
        self.port, database_port = free_ports(2)
        database = ["--no-defaults", f"--datadir={self.folder}/data", "--user=root", "--innodb-log-file-size=16M"]
        database.append(f"--tmpdir={self.folder}")  # a server that starts clears out the temporary files there
        self.run("mariadb-install-db", *database, "--skip-test-db")
        password = os.urandom(12).hex()
        grants = self.folder / "grants.sql"
        grants.touch(0o600)
        grants.write_text(f"GRANT ALL ON slurm.* TO slurm@'127.0.0.1' IDENTIFIED BY '{password}';\n")
        self.start(
            "mariadbd",
            "mariadbd",
            *database,
            "--bind-address=127.0.0.1",
            f"--port={database_port}",
            f"--socket={self.folder}/socket",
            f"--init-file={grants}",
            "--skip-name-resolve",
            "--innodb-flush-log-at-trx-commit=0",
        )
        until(lambda: listening(database_port), what="MariaDB")
        conf = self.folder / "slurmdbd.conf"
        conf.touch(0o600)
        conf.write_text(
            settings(
                **munge.settings,
                DbdHost=HOST,
                DbdAddr="127.0.0.1",
                DbdPort=self.port,
                CommunicationParameters="NoInAddrAny",
                PidFile=self.folder / "slurmdbd.pid",
                SlurmUser="root",
                StorageType="accounting_storage/mysql",
                StorageHost="127.0.0.1",
                StoragePort=database_port,
                StorageUser="slurm",
                StoragePass=password,
                StorageLoc="slurm",
            )
        )
        self.start_slurmdbd()

    def start_slurmdbd(self):
        self.start("slurmdbd", "slurmdbd", "-D")
        until(lambda: listening(self.port), what="slurmdbd")


class Cluster(Daemons):
    """Nodes n1 to n3, each of 2 sockets x 4 cores; n1 and n2 have four placeholder GPUs."""

    NODES = ("n1", "n2", "n3")
    SHAPE = "Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 RealMemory=64000"

    def open(self, munge, *, name="test", accounting=None, job_submit=None, node=SHAPE, lines=(), **overrides):
        """`node` is another shape for the nodes, `lines` end slurm.conf, and an override of None drops a setting."""
        self.port, *node_ports = free_ports(1 + len(self.NODES))
        self.accounting, self.rest_port = accounting, None
        for folder in ("state", *self.NODES):
            (self.folder / folder).mkdir()
        for index in range(4):
            os.mknod(self.folder / f"gpu{index}", stat.S_IFCHR | 0o666, os.makedev(1, 3))
        (self.folder / "gres.conf").write_text(f"NodeName=n[1-2] Name=gpu Type=k80 File={self.folder}/gpu[0-3]\n")
        if accounting:
            overrides |= {
                "AccountingStorageType": "accounting_storage/slurmdbd",
                "AccountingStorageHost": "127.0.0.1",
                "AccountingStoragePort": accounting.port,
                "AccountingStoragePass": munge.socket,
                "JobAcctGatherType": "jobacct_gather/linux",
                "JobAcctGatherFrequency": 1,
            }
        if job_submit:
            (self.folder / "job_submit.lua").write_text(job_submit)
            overrides["JobSubmitPlugins"] = "lua"
        self.conf.write_text(settings(**self.defaults(name, munge) | overrides) + self.layout(node, node_ports, lines))
        self.release = self.run("slurmctld", "-V").split()[-1]
        if self.run("slurmd", "-V").split()[-1] >= "23":
            (self.folder / "cgroup.conf").write_text("CgroupPlugin=disabled\n")
        self.start_controller()
        for each in self.NODES:
            self.start_node(each)
        self.await_idle()

    def defaults(self, name, munge):
        return {
            "ClusterName": name,
            "SlurmctldHost": f"{HOST}(127.0.0.1)",
            "SlurmctldPort": self.port,
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "SlurmUser": "root",
            **munge.settings,
            "StateSaveLocation": self.folder / "state",
            "SlurmdSpoolDir": self.folder / "%n",
            "SlurmctldPidFile": self.folder / "slurmctld.pid",
            "SlurmdPidFile": self.folder / "%n.pid",
            "SlurmdParameters": "config_overrides",
            "ProctrackType": "proctrack/linuxproc",
            "TaskPlugin": "task/none",
            "MpiDefault": "none",
            "MailProg": "/bin/true",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_Core_Memory",
            "DefMemPerCPU": 100,
            "GresTypes": "gpu",
            "ReturnToService": 2,
            "KillWait": 2,
            "MaxJobCount": 200000,
            "PreemptType": "preempt/partition_prio",
            "PreemptMode": "CANCEL",
            "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0",
        }

    def layout(self, shape, ports, more):
        extras = ("Gres=gpu:k80:4 Features=intel,ib", "Gres=gpu:k80:4 Features=intel", "Features=amd,ib")
        lines = [f"NodeName=DEFAULT TmpDisk=100000 {shape}"]
        for node, port, extra in zip(self.NODES, ports, extras, strict=True):
            lines.append(f"NodeName={node} NodeHostname={HOST} NodeAddr=127.0.0.1 Port={port} {extra}")
        lines += [
            "PartitionName=main Nodes=n[1-3] Default=YES",
            "PartitionName=secret Nodes=n[1-3] Hidden=YES",
            "PartitionName=urgent Nodes=n[1-3] PriorityTier=2",
            *more,
        ]
        return "\n".join(lines) + "\n"

    def start_controller(self, *options):
        self.start("slurmctld", "slurmctld", "-D", *options)
        until(lambda: listening(self.port), what=f"slurmctld (see {self.folder})")

    def start_node(self, node):
        self.start(node, "slurmd", "-D", "-N", node)

    def start_rest(self, name, address, authentication="jwt"):
        """slurmrestd refuses to run as root."""
        plugins = {"22.05": "v0.0.38", "23.02": "v0.0.38"}.get(self.release[:5], "slurmctld")
        if self.accounting:
            plugins += ",slurmdbd" if plugins == "slurmctld" else f",db{plugins}"
        self.start(
            name,
            *("slurmrestd", "-a", f"rest_auth/{authentication}", "-s", plugins, address),
            env=self.environment | ({"SLURM_JWT": "daemon"} if authentication == "jwt" else {}),
            user=NOBODY.pw_uid,
            group=NOBODY.pw_gid,
            extra_groups=[],
        )

    def rest_url(self):
        """Starts slurmrestd if it is not running."""
        if "slurmrestd" not in self.running:
            self.rest_port = self.rest_port or free_ports(1)[0]
            self.start_rest("slurmrestd", f"127.0.0.1:{self.rest_port}")
            until(lambda: listening(self.rest_port), what=f"slurmrestd (see {self.folder})")
        return f"http://127.0.0.1:{self.rest_port}"

    def token(self, user="root", seconds=3600):
        return self.run("scontrol", "token", f"username={user}", f"lifespan={seconds}").partition("=")[2]

    def await_idle(self):
        idle = ("sinfo", "-h", "-p", "main", "-t", "idle", "-o", "%D")
        until(lambda: self.run(*idle, check=False) == "3", 60, f"idle nodes (see {self.folder})")

    def field(self, job, name):
        """One of squeue's fields for a job; empty once the controller has forgotten it."""
        return self.run("squeue", "-h", "-t", "all", "-j", job, "-O", f"{name}:", check=False)

    def await_purge(self, *jobs):
        until(lambda: not any(self.field(job, "State") for job in jobs), 90, "the controller to forget")

    @contextmanager
    def outage(self):
        self.stop("slurmctld")
        try:
            yield
        finally:
            self.start_controller()

    def kill_controller(self):
        controller = self.running.pop("slurmctld")
        controller.kill()
        controller.wait()

    @contextmanager
    def losing_jobs(self):
        """The controller crashes before it has saved the jobs submitted inside, and then reuses their numbers."""
        state, last_save = self.folder / "state", self.folder / "last-save"
        with self.outage():
            shutil.copytree(state, last_save)
        self.await_idle()
        try:
            yield
        finally:
            self.kill_controller()
            shutil.rmtree(state)
            last_save.rename(state)
            self.start_controller()
            self.await_idle()

    def sbatch(self, script, *options):
        """Submit as another program would."""
        return self.run("sbatch", "--parsable", "--output=/dev/null", *options, f"--wrap={script}")

    def client_rpcs(self):
        """How many requests of the kinds that squeue sends the controller has served."""
        kinds = ("REQUEST_JOB_INFO", "REQUEST_JOB_USER_INFO", "REQUEST_PARTITION_INFO", "REQUEST_FED_INFO")
        rows = (line for line in self.run("sdiag").splitlines() if line.strip().startswith(kinds))
        return sum(int(row.partition("count:")[2].split()[0]) for row in rows)

    def cancel_all(self):
        live = ("squeue", "-h", "--all", "-o", "%F")
        if jobs := set(self.run(*live).split()):
            self.run("scancel", *jobs, check=False)
            until(lambda: not self.run(*live), what="an empty queue")

    def close(self):
        try:
            if "slurmctld" in self.running and listening(self.port):
                self.cancel_all()
        finally:
            super().close()
