"""Square some numbers in a job array, then add the squares up in a job that waits for it.

Runs on Slurm, or on this machine with PYDRMAA_SLURM_CONTACT=sim.
"""

from pathlib import Path

import pydrmaa_slurm as drmaa

with drmaa.Session() as session:
    square = drmaa.JobTemplate(
        remoteCommand="/bin/sh",
        args=["-c", "echo $((SLURM_ARRAY_TASK_ID * SLURM_ARRAY_TASK_ID))"],
        outputPath=f":squares/{drmaa.JobTemplate.PARAMETRIC_INDEX}",
        nativeSpecification="--mem=100M --time=0:05 --array=%2",
    )
    array = session.runBulkJobs(square, 1, 4, 1)[0].partition("_")[0]

    total = drmaa.JobTemplate(
        remoteCommand="/bin/sh",
        args=["-c", "awk '{ sum += $1 } END { print sum }' squares/*"],
        outputPath=":total",
        nativeSpecification=f"--dependency=afterok:{array} --kill-on-invalid-dep=yes",
    )
    info = session.wait(session.runJob(total))
    print(info.resourceUsage["state"], Path("total").read_text().strip())
