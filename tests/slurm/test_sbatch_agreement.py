"""Our reading of options, held against the installed sbatch."""

import gzip
import random
import re
import shlex
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from native_spec_grammar import parse
from native_spec_grammar.options import BY_LETTER, BY_NAME
from pydrmaa_slurm import DeniedByDrmException, explain
from pydrmaa_slurm.model.releases import Release
from pydrmaa_slurm.slurm.constants import MEM_PER_CPU
from pydrmaa_slurm.slurm.job_desc import controller_request

UNSET = {65534, 4294967294}
USE_DEFAULTS = 0b1111 << 25  # added on the wire, for a job without account, partition, QOS and wckey
CHOICES = {
    "--nodes": ["1", "2", "3", "1-2", "2-8", "2-2", "0", "2-0"],
    "--ntasks": ["1", "2", "4", "6", "12"],
    "--cpus-per-task": ["1", "2", "4"],
    "--mincpus": ["1", "3", "6"],
    "--ntasks-per-node": ["1", "2", "3"],
    "--ntasks-per-socket": ["1", "2"],
    "--ntasks-per-core": ["1"],
    "--sockets-per-node": ["1", "2"],
    "--cores-per-socket": ["2", "4"],
    "--threads-per-core": ["1", "2"],
    "--extra-node-info": ["2", "2:2", "1:4:1", "*:2", "2-4:1"],
    "--hint": ["nomultithread", "multithread", "memory_bound", "compute_bound"],
    "--nodelist": ["n1", "n[1-2]", "n1,n1,n3", "n[1-3]"],
    "--distribution": ["block", "arbitrary", "cyclic:block"],
    "--overcommit": [None],
    "--gpus": ["1", "2", "4", "k80:2"],
    "--gpus-per-node": ["1", "2", "k80:2"],
    "--gpus-per-task": ["1", "2"],
    "--gpus-per-socket": ["1", "2"],
    "--gres": ["gpu", "gpu:2", "none"],
    "--cpus-per-gpu": ["2"],
    "--ntasks-per-gpu": ["2"],
    "--mem": ["100", "2G", "1500k", "0", "1tb"],
    "--tmp": ["5", "1G"],
    "--time": ["5", "1:02:03", "2-3", "2-3:4", "0", "UNLIMITED"],
    "--mail-type": ["end", "FAIL,begin", "ALL"],
    "--nice": [None, "7"],
    "--requeue": [None],
    "--no-requeue": [None],
    "--constraint": ["intel", "intel|amd", "[intel*1&amd*1]"],
    "--exclusive": [None, "user"],
    "--exclude": ["n3,n2"],
    "--mem-per-gpu": ["1G"],
    "--hold": [None],
    "--priority": ["5", "top"],
    "--contiguous": [None],
    "--spread-job": [None],
    "--kill-on-invalid-dep": ["yes"],
    "--gres-flags": ["enforce-binding"],
    "--gpu-bind": ["closest"],
    "--switches": ["1", "2@5"],
    "--delay-boot": ["3"],
    "--output": ["log-%j"],
    "--tres-per-task": ["cpu:2", "gres/gpu:1"],
}
OFTEN = ["--nodes", "--ntasks", "--cpus-per-task", "--ntasks-per-node"]


def generated(chance):
    """Options in any of getopt's forms, some of them repeated."""
    for name in chance.choices([*CHOICES, *OFTEN * 4], k=chance.randint(1, 6)):
        option, value = BY_NAME[name[2:]], chance.choice(CHOICES[name])
        forms = [[name]] if value is None else [[f"{name}={value}"]]
        if value and option.bare is None:
            forms += [
                [name, value],
                *([[f"-{option.short}{value}"], [f"-{option.short}", value]] if option.short else []),
            ]
        yield from chance.choice(forms)


def received(messages):
    """What the controller's job_submit.lua says it was sent."""
    fields = {}
    for name, text in re.findall(r"received (\w+)=(.*)", messages):
        fields[name] = None if text == "nil" else text
        with suppress(ValueError):
            fields[name] = None if float(text) in UNSET else int(float(text))
    return fields


def through_sbatch(words):
    command = ["sbatch", "--comment=echo", "--job-name=sh", *words, "--wrap=true"]
    return received(subprocess.run(command, capture_output=True, text=True).stderr)


def through_us(slurm, native="", **attributes):
    with pytest.raises(DeniedByDrmException) as refusal:
        slurm.submit(native=f"--comment=echo {native}", **attributes)
    return received(str(refusal.value))


def requested(native, release):
    """Our own idea of what sbatch sends, as the script would see it."""
    request = controller_request(explain(f"-J sh {native}").descriptor, Release.parse(release))
    if (memory := request.get("pn_min_memory")) is not None:
        request["min_mem_per_cpu" if memory & MEM_PER_CPU else "min_mem_per_node"] = memory & ~MEM_PER_CPU
    request["bitflags"] = request.get("bitflags", 0) | USE_DEFAULTS
    return {"mail_type": 0, "begin_time": 0, "contiguous": 0} | request


def test_generated_specifications_reach_the_controller_as_through_sbatch(slurm, cluster):
    chance, compared = random.Random(20), 0
    for _ in range(700):
        words = list(generated(chance))
        if not (theirs := through_sbatch(words)):
            continue  # sbatch itself refuses the combination
        compared += 1
        ours = requested(shlex.join(words), cluster.release)
        if cluster.release >= "25.05":  # its sbatch lets only the last --mail-type count
            theirs["mail_type"] = ours["mail_type"]
        assert through_us(slurm, shlex.join(words)) == theirs, words
        assert {name: ours.get(name) for name in theirs} == theirs, words
    assert compared > 400


@pytest.mark.parametrize(
    "text",
    ["2040-03-04", "2040-03-04T05:06:07", "tomorrow", "NOON", "teatime", "now+2hours", "1:30pm", "12:15am", "03/04/40",
     "030440", "1.2", "23:59", "tomorrow 8:00"],
)  # fmt: skip
def test_times_are_read_as_sbatch_reads_them(cluster, text):
    ours = parse(shlex.join(["--begin", text])).fields["begin"].epoch(time.time())
    assert ours == pytest.approx(through_sbatch(["--begin", text])["begin_time"], abs=10)


def test_attributes_reach_the_controller(slurm):
    sent = through_us(slurm, email=["a@example.org"], startTime="2040/01/02 03:04:05 -01:30", hardRunDurationLimit=61)
    assert (sent["mail_user"], sent["mail_type"], sent["time_limit"]) == ("a@example.org", 7, 2)
    assert sent["begin_time"] == 2209091645
    blocked = through_us(slurm, "--mail-type=ALL", email=["a@example.org"], blockEmail=True)
    assert (blocked["mail_user"], blocked["mail_type"]) == (None, 0)


def test_the_table_has_every_option_that_the_installed_sbatch_documents(cluster):
    text = cluster.run("sbatch", "--help")
    documented = re.findall(r"^ {2,6}(?:-(\w), +)?--([a-z][\w-]*)", text, re.MULTILINE)
    manual = Path("/usr/share/man/man1/sbatch.1.gz")
    if manual.exists():  # minimal systems leave manuals out
        source = re.sub(r"\\f[BIRP]|\\", "", gzip.decompress(manual.read_bytes()).decode())
        documented += re.findall(r"^\.TP\n(?:-(\w), +)?--([a-z][\w-]*)", source, re.MULTILINE)
    assert len(documented) > 80
    assert [name for _, name in documented if name not in BY_NAME] == []
    assert [letter for letter, name in documented if letter and BY_LETTER[letter] is not BY_NAME[name]] == []
