"""What a check by the example's job_submit.lua costs, beside describing the same job. Needs no Slurm."""

import time
from functools import partial
from pathlib import Path

from overheads import best, report

from pydrmaa_slurm import JobTemplate
from pydrmaa_slurm.client.describe.describe import describe
from pydrmaa_slurm.config import Config
from pydrmaa_slurm.policy import LuaPolicy, judge

SCRIPT = Path(__file__).parents[1] / "examples/policy/job_submit.lua"
CASES = {
    "accepted as it is": "--reservation=course -p main -N 1 -t 60 -c 4 --mem=4G",
    "rewritten": "--reservation=training -c 4 --mem=16G --gres=gpu:k80:2",
    "refused": "--reservation=course -N 2 -t 1-0 -c 8 --mem=16G",
}


def main():
    partitions = {f"partition{index}": {"max_time": 60} for index in range(20)}
    for release in ("22.05", "26.05"):
        for name, native in CASES.items():
            template = JobTemplate(remoteCommand="/bin/true", nativeSpecification=native)
            floor = best(partial(describe, template, Config()), 2000)
            began = time.perf_counter()
            check = partial(judge, LuaPolicy(SCRIPT, release=release, partitions=partitions))
            job = describe(template, Config()).descriptor
            assert check(job).accepted == (name != "refused")
            loading = time.perf_counter() - began
            report(f"check under {release}, {name}", best(partial(check, job), 2000), "describing the job", floor)
        report(f"loading the script under {release}", loading, "describing the job", floor)


if __name__ == "__main__":
    main()
