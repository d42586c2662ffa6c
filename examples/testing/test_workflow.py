"""Testing a workflow's resource requests and its handling of faults, with no cluster. Run it with pytest."""

from pathlib import Path

import pytest

from pydrmaa_slurm import DeniedByDrmException, Executor

pytestmark = pytest.mark.sim_cluster(Path(__file__).with_name("slurm.conf"))


def align(sample):
    """The workflow under test: it doubles the memory until that is enough."""
    with Executor() as executor:
        memory = 4096
        while error := executor.submit(["align", sample], cpus=4, memory=memory, time=120).exception():
            if error.state != "OUT_OF_MEMORY":
                raise error
            memory *= 2


def test_a_job_that_runs_out_of_memory_is_tried_again_with_more(sim_cluster):
    sim_cluster.script("align", duration=3600)
    sim_cluster.script(lambda job: job.mem_per_node < 10_000, state="OUT_OF_MEMORY")
    began = sim_cluster.now
    align("sample.fastq")
    assert [job.mem_per_node for job in sim_cluster.submitted] == [4096, 8192, 16384]
    assert sim_cluster.now - began == 3 * 3600


def test_it_stops_when_no_node_is_large_enough(sim_cluster):
    sim_cluster.script(state="OUT_OF_MEMORY")
    with pytest.raises(DeniedByDrmException, match="65536 MiB on a node"):
        align("sample.fastq")
