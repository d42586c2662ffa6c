from pathlib import Path

import pytest

from pydrmaa_slurm.policy import LuaPolicy


@pytest.fixture
def script():
    """Writes a job_submit.lua whose slurm_job_submit has this body, on its third line."""

    def write(body, prelude="", name="job_submit.lua"):
        path = Path(name).absolute()
        path.parent.mkdir(exist_ok=True)
        submit = f"function slurm_job_submit(job, part_list, uid)\n{body}\nend"
        path.write_text(f"{prelude}\n{submit}\nfunction slurm_job_modify() end\n")
        return path

    return write


@pytest.fixture(params=["5.1", "5.3", "5.4"])
def lua(request, script):
    return lambda body, prelude="", **options: LuaPolicy(script(body, prelude), lua=request.param, **options)
