"""From a template to a descriptor."""

import os
from datetime import datetime, timezone
from pathlib import Path

import attrs
import pytest

import pydrmaa_slurm as drmaa
from native_spec_grammar import OPTIONS
from pydrmaa_slurm.client.describe.timestamps import read_timestamp


def describe(native="", **attributes):
    """Return the descriptor of a template with these attributes."""
    return drmaa.explain(drmaa.JobTemplate(nativeSpecification=native, **attributes)).descriptor


@pytest.mark.parametrize(
    ("native", "min_cpus", "per_node"),
    [
        ("", 1, None),
        ("-n 3 -c 4", 12, 4),
        ("-c 4", 4, 4),
        ("-n 5", 5, None),
        ("--mincpus=6", 1, 6),
        ("-N 2 --ntasks-per-node=3 -c 2", 12, 2),
        ("-N 3", 3, None),
        ("-N 2 -n 16 -O", 2, None),
        ("-w n[1-3],n1 -c 2", 6, 2),
    ],
)
def test_min_cpus_is_derived_from_the_options(native, min_cpus, per_node):
    descriptor = describe(native)
    assert (descriptor.min_cpus, descriptor.counts.min_cpus_per_node) == (min_cpus, per_node)


def test_the_descriptor_is_frozen_and_has_a_field_for_every_option():
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        describe().ntasks = 2
    assert {option.field for option in OPTIONS} - attrs.fields_dict(drmaa.JobDescriptor).keys() == {None, "nodefile"}


def test_the_specification_beats_attributes_which_beat_the_category():
    (Path.home() / ".slurm_drmaa.conf").write_text(
        'job_categories: {default: "-A lab -J cat -t 5 -n 4 -e err --mem=9G --exclusive", big: "-p big"}'
    )
    template = drmaa.JobTemplate(jobName="attr", hardWallclockTimeLimit=600, joinFiles=True)
    template.nativeSpecification = "-t 20 -n0 --mem-per-cpu=1 --share"
    explanation = drmaa.explain(template)
    seen = {field.name: (field.value, field.origin) for field in explanation.fields}
    expected = {
        "account": ("lab", "category default"),
        "name": ("attr", "attribute jobName"),
        "time_limit": (20, "specification"),
        "mem_per_cpu": (1, "specification"),
        "min_cpus": (1, "derived"),
    }
    assert seen.items() >= expected.items()
    assert not seen.keys() & {"ntasks", "stderr", "mem_per_node", "exclusive"}
    assert (describe(jobCategory="big").partition, describe(jobCategory="big").account) == ("big", None)


@pytest.mark.parametrize(
    ("limit", "minutes"), [(90, 2), (b"3600", 60), ("1:30", 90), ("00:05", 5), (" 1:00:00 ", 60), ("1-0", 1440), (0, 0)]
)
def test_a_hard_limit_is_rounded_up_to_minutes(limit, minutes):
    assert describe(hardWallclockTimeLimit=limit).time_limit == minutes


def test_the_shortest_limits_count_and_a_soft_one_is_a_warning():
    job = describe(
        hardWallclockTimeLimit=0, hardRunDurationLimit=600, softWallclockTimeLimit=500, softRunDurationLimit=590
    )
    assert (job.time_limit, str(job.signal)) == (10, "B:USR1@100")
    assert str(describe("-t 2", softRunDurationLimit=60).signal) == "B:USR1@60"
    assert str(describe("-t 2 --signal=INT", softRunDurationLimit=60).signal) == "INT"


@pytest.mark.parametrize(
    ("text", "means"),
    [
        ("13:00 +00:00", "2030-01-31 13:00:00"),
        ("11:00:30 +00:00", "2030-02-01 11:00:30"),
        ("13:00 +02:00", "2030-02-01 11:00:00"),
        ("30 00:00 +00:00", "2030-03-30 00:00:00"),
        ("02/29 00:00 +00:00", "2032-02-29 00:00:00"),
        ("29/01/01 00:00 +00:00", "2129-01-01 00:00:00"),
        ("2029/01/01 23:59:61 -01:00", "2029-01-02 01:00:01"),
    ],
)
def test_partial_timestamps_roll_forward(text, means):
    now = datetime(2030, 1, 31, 12, tzinfo=timezone.utc).timestamp()
    assert read_timestamp(text, now) == datetime.fromisoformat(f"{means}+00:00").timestamp()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("python  -u 'a b' \"c;d\" e\\ f", ("python", "-u", "a b", "c;d", "e f")),
        ("awk '{print $1}' --x=a#b", ("awk", "{print $1}", "--x=a#b")),
        ("/bin/true\r\n", ("/bin/true",)),
    ],
)
def test_a_command_with_blanks_is_split(command, words):
    assert describe(remoteCommand=command, args=["last"]).command == (*words, "last")


@pytest.mark.parametrize(
    "command",
    ["a | b", "a; b", "a && b", "a $B", 'a "$B"', "a `b`", "a *.txt", "~/a b", "A=1 b", "a\nb", "a {b,c}", "a #b"],
)
def test_a_command_with_shell_syntax_is_refused(command):
    with pytest.raises(drmaa.InvalidAttributeValueException, match="/bin/sh -c"):
        describe(remoteCommand=command)


def test_host_files_are_read_as_people_save_them():
    Path("hosts").write_bytes(b"\xef\xbb\xbf# rack one\r\nn1*2\r\n\r\n  n[2-3] # fast\r\n")
    assert str(describe("-F hosts").nodelist) == str(describe("-x ./hosts").exclude) == "n1,n1,n[2-3]"
    assert describe("-w ./hosts").min_cpus == 3


def test_a_backslash_in_a_native_path_turns_its_fields_off():
    assert describe(r"-o 'a\%j' -e none").stdout == f"{os.getcwd()}/a%%j"
    assert describe(r"-o 'a\%j' -e none").stderr == os.devnull


@pytest.mark.parametrize(
    ("attributes", "code", "words"),
    [
        ({"args": ["a\0"]}, 14, "NUL"),
        ({"args": ["x" * 200_000]}, 14, "limit"),
        ({"jobName": "\ud800"}, 14, "jobName"),
        ({"jobEnvironment": {"": "x"}}, 14, "NAME=value"),
        ({"jobEnvironment": {"A=B": "x"}}, 4, "holds ="),
        ({"remoteCommand": "a 'b"}, 14, "never closed"),
        ({"jobSubmissionState": "held"}, 14, "drmaa_hold"),
        ({"deadlineTime": "02/30 10:00"}, 13, "no such date"),
        ({"hardRunDurationLimit": -5}, 13, "hardRunDurationLimit"),
        ({"softRunDurationLimit": 60}, 15, "hard limit"),
        ({"softRunDurationLimit": 60, "native": "-t 2-0"}, 15, "65535"),
        ({"transferFiles": "o", "outputPath": "elsewhere:/out"}, 14, "transfers no files"),
        ({"transferFiles": "x"}, 14, "transferFiles"),
        ({"native": "-F absent"}, 14, "host file 'absent'"),
        ({"native": "-d afterok:1.far"}, 15, "--clusters=far"),
        ({"native": "--export-file=f", "jobEnvironment": {"A": "1"}}, 15, "put A in that file"),
    ],
)
def test_a_bad_template_is_refused_with_its_code_and_cause(attributes, code, words):
    with pytest.raises(drmaa.DrmaaException, match=f"^code {code}: .*{words}"):
        describe(**attributes)
