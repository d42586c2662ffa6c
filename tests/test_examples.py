import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))
LAST_LINES = {"fan_out.py": "COMPLETED 30", "pipeline.py": "4203 primes"}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_every_example_runs_unchanged_on_every_backend(example, contact, monkeypatch):
    monkeypatch.setenv("PYDRMAA_SLURM_CONTACT", contact)
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout.splitlines()[-1:]) == (0, [LAST_LINES[example.name]]), done.stderr
