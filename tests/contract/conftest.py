"""Every test here runs on every backend, through Python and through libdrmaa.so."""

import pytest
from support.jobs import Jobs

import pydrmaa_slurm


@pytest.fixture(params=["python", "library"])
def drmaa(request):
    return pydrmaa_slurm if request.param == "python" else request.getfixturevalue("stock")


@pytest.fixture
def jobs(drmaa, contact):
    with Jobs(drmaa, contact) as jobs:
        yield jobs
