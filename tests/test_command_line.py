"""The command's arguments and help, and the subcommands that follow no job: explain, exec and library-path."""

import json
import sys

import pytest
from support.command import cli
from support.jobs import output_of, python


def test_explain_shows_fields_origins_notes_and_the_sbatch_command():
    code, output, _ = cli("explain", "-N 2 --ntasks-per-node=3 -c 2 -t 24:00")
    rows = [" ".join(line.split()) for line in output.splitlines()]
    assert code == 0
    expected = {
        "time_limit 1440 minutes specification",
        "ntasks 6 derived",
        "min_cpus = 6 tasks x 2 CPUs per task = 12",
    }
    assert expected < set(rows)
    assert "--time=24:00 is read as 24:00:00: two fields are hours:minutes" in rows
    assert rows[-1].startswith("sbatch --parsable --job-name=COMMAND --nodes=2 --cpus-per-task=2 --ntasks-per-node=3")


@pytest.mark.parametrize("arguments", [["--json", "-n4"], ["-n", "4", "--json"], ["--json", "--", "--ntasks=4"]])
def test_explain_as_json(arguments):
    report = json.loads(cli("explain", *arguments)[1])
    assert (report["min_cpus"], report["fields"]["ntasks"]) == (4, {"value": 4, "origin": "specification"})


def test_explain_gives_the_command_that_is_really_run(slurm, wrap):
    wrap("sbatch", "real")
    native = "-H -J x --export=A=hush --cpu-bind=cores -o logs/"
    slurm.submit(native=native)
    output = cli("explain", "--json", native)[1]
    assert json.loads(output)["sbatch"][1:] == wrap.calls("sbatch")[0].split()[:-1]
    assert "hush" not in output


def test_exec_sets_an_engine_up(library):
    assert cli("library-path") == (0, f"{library}\n", "")
    engine = "import drmaa, sys\nwith drmaa.Session() as session: print(session.contact); sys.exit(4)"
    assert cli("exec", "--contact", "sim", "--", sys.executable, "-c", engine) == (4, "sim\n", "")
    assert cli("exec", "--", "no-such-engine")[0] == 127


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("run", 2, "either -- COMMAND or --each"),
        ("run -c 4 -- true", 2, "go in --native"),
        ("run grep --json x", 2, "-- before the command"),
        ("run --each - --max-running 0", 2, "above 0"),
        ("run --each absent", 125, "cannot read absent"),
        ("run --contact sim --native --mem=lots -- true", 125, "lots"),
        ("run --contact sim -- ls|wc", 125, "-- /bin/sh -c 'ls|wc'"),
        ("run --contact sim --detach -- true", 125, "need a cluster"),
        ("status --contact sim 1", 125, "need a cluster"),
        ("wait --timeout nan 1", 2, "number of seconds"),
    ],
)
def test_a_mistake_gets_one_line(arguments, code, words):
    result, output, errors = cli(*arguments.split())
    assert (result, output, errors.count("\n"), words in errors) == (code, "", 1, True), errors


def test_help_names_every_command_and_loads_nothing_heavy():
    program = """
        import atexit, sys
        from pydrmaa_slurm.cli import main
        atexit.register(lambda: print({"attrs", "native_spec_grammar", "tqdm", "subprocess"} & sys.modules.keys()))
        main(["--help"])
        """
    words = output_of(python(program)).split()
    assert {"run", "status", "wait", "cancel", "explain", "doctor", "exec", "library-path"} < set(words)
    assert words[-1] == "set()"
