"""No backend drops a field of the descriptor: each one passes it on or refuses the job."""

import re
from pathlib import Path

import attrs
import pytest

import pydrmaa_slurm as drmaa
from native_spec_grammar.options import BY_NAME
from pydrmaa_slurm.backends.commands.sbatch import invocation
from pydrmaa_slurm.backends.rest.job_v38 import job_v38
from pydrmaa_slurm.backends.rest.job_v40 import job_v40
from pydrmaa_slurm.backends.rest.refusals import Inexpressible
from pydrmaa_slurm.model.descriptor import BulkPart
from pydrmaa_slurm.model.job_fields import JobFields
from pydrmaa_slurm.model.releases import API_VERSIONS, RELEASES, ApiDifference, Release
from pydrmaa_slurm.slurm.environment import apply_export, job_environment
from pydrmaa_slurm.slurm.job_desc import controller_request
from pydrmaa_slurm.slurm.script import batch_script
from pydrmaa_slurm.slurm.wire_names import FIELDS, PASSED_OPTIONS

FIELD_NAMES = list(attrs.fields_dict(JobFields))

# For each field: a specification that sets it, or its value if no option does.
SAMPLES = {
    "command": ("other",),
    "commands": (("first",), ("second",)),
    "environment": (("OWN", "1"),),
    "working_directory": "--chdir=/",
    "stdin": "--input=in",
    "stdout": "--output=out",
    "stderr": "--error=err",
    "open_mode": "--open-mode=append",
    "export": "--export=NONE",
    "export_file": "--export-file=/dev/null",
    "name": "--job-name=x",
    "account": "--account=x",
    "partition": "--partition=x",
    "qos": "--qos=x",
    "reservation": "--reservation=x",
    "clusters": "--clusters=x",
    "comment": "--comment=x",
    "wckey": "--wckey=x",
    "nodes": "--nodes=2",
    "ntasks": "--ntasks=2",
    "cpus_per_task": "--cpus-per-task=2",
    "min_cpus_per_node": "--mincpus=2",
    "ntasks_per_node": "--ntasks-per-node=2",
    "ntasks_per_socket": "--ntasks-per-socket=2",
    "ntasks_per_core": "--ntasks-per-core=2",
    "ntasks_per_gpu": "--ntasks-per-gpu=2",
    "topology": "--extra-node-info=2",
    "sockets_per_node": "--sockets-per-node=2",
    "cores_per_socket": "--cores-per-socket=2",
    "threads_per_core": "--threads-per-core=2",
    "hint": "--hint=nomultithread",
    "distribution": "--distribution=cyclic",
    "overcommit": "--overcommit",
    "oversubscribe": "--oversubscribe",
    "exclusive": "--exclusive",
    "cpu_bind": "--cpu-bind=cores",
    "mem_per_node": "--mem=2",
    "mem_per_cpu": "--mem-per-cpu=2",
    "mem_per_gpu": "--mem-per-gpu=2",
    "mem_bind": "--mem-bind=map_mem:0",
    "tmp_disk": "--tmp=2",
    "gres": "--gres=gpu:2",
    "gpus": "--gpus=2",
    "gpus_per_node": "--gpus-per-node=2",
    "gpus_per_socket": "--gpus-per-socket=2",
    "gpus_per_task": "--gpus-per-task=2",
    "cpus_per_gpu": "--cpus-per-gpu=2",
    "licenses": "--licenses=x",
    "nodelist": "--nodelist=n1",
    "exclude": "--exclude=n1",
    "constraint": "--constraint=x",
    "prefer": "--prefer=x",
    "contiguous": "--contiguous",
    "time_limit": "--time=2",
    "time_min": "--time-min=2",
    "signal": "--signal=USR1",
    "begin": "--begin=2099-01-01",
    "deadline": "--deadline=2099-01-01",
    "dependency": "--dependency=singleton",
    "kill_on_invalid_dep": "--kill-on-invalid-dep=yes",
    "array": "--array=1-2",
    "bulk_part": BulkPart(range(5, 9), offset=5),
    "hold": "--hold",
    "nice": "--nice=2",
    "requeue": "--requeue",
    "mail_types": "--mail-type=END",
    "mail_user": "--mail-user=x",
    "other_options": "--spread-job",
    "unknown_options": "--spank-thing=1",
}

NOT_READ_BY_THE_SIMULATOR = {
    "cpu_bind",  # it arrives in the environment, as SLURM_CPU_BIND
    "mail_types",  # no mail is sent
    "mail_user",
    "wckey",  # it only labels a job in accounting
}
SIMULATOR_SOURCES = [
    "twin/**/*.py",
    "backends/sim.py",
    "model/counts.py",
    "slurm/script.py",
    "slurm/environment.py",
]


def plain_and_changed(field):
    """Two jobs that differ in this field."""
    plain = drmaa.explain("").descriptor
    sample = SAMPLES[field]
    if not isinstance(sample, str):
        return plain, attrs.evolve(plain, **{field: sample})
    described = drmaa.explain(sample).descriptor
    # Some options also set other fields, which must not stand in for this one.
    changed = attrs.evolve(plain, environment=described.environment, **{field: getattr(described, field)})
    assert getattr(changed, field) != getattr(plain, field)
    return plain, changed


def through_rest(job, version):
    """What slurmrestd is sent, without the variables that only repeat an option for srun."""
    release = Release.parse({api: name for name, api in RELEASES.items()}[version])
    environment = job_environment(job)
    variables = apply_export(job, environment)
    if ApiDifference.JOB_DESC_FIELDS.is_in(version):
        body = job_v40(job, release, variables, version)
    else:
        body = job_v38(job, release, variables)
    return body, batch_script(job, environment.renamed)


def test_every_field_has_a_row_and_a_sample():
    assert sorted(FIELDS) == sorted(SAMPLES) == sorted(FIELD_NAMES)


def test_every_passed_option_is_one_without_a_field():
    assert [name for name in PASSED_OPTIONS if BY_NAME[name].field or BY_NAME[name].refusal] == []


@pytest.mark.parametrize("field", [field for field, row in FIELDS.items() if row.job_desc])
def test_a_field_reaches_job_desc_under_its_name(field):
    _, changed = plain_and_changed(field)
    assert FIELDS[field].job_desc in controller_request(changed, Release.parse(max(RELEASES)))


@pytest.mark.parametrize("field", FIELD_NAMES)
def test_sbatch_is_given_each_field(field):
    plain, changed = plain_and_changed(field)
    assert invocation(changed) != invocation(plain)


@pytest.mark.parametrize("field", FIELD_NAMES)
def test_slurmrestd_is_given_each_field_or_the_job_is_refused(field):
    plain, changed = plain_and_changed(field)
    for version in API_VERSIONS:
        try:
            sent = through_rest(changed, version)
        except Inexpressible:
            continue
        assert sent != through_rest(plain, version), f"v0.0.{version} drops it"


def test_the_simulator_reads_each_field():
    """It has no request to compare, so this looks for `job.FIELD` in its code. tests/twin checks the effects."""
    root = Path(drmaa.__file__).parent
    read = set()
    for pattern in SIMULATOR_SOURCES:
        for path in root.glob(pattern):
            read.update(re.findall(r"\b(?:job|descriptor)\.(?=(\w+))", path.read_text()))
    assert set(FIELD_NAMES) - read - NOT_READ_BY_THE_SIMULATOR == set()
