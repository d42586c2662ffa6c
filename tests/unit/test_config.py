"""Reading slurm_drmaa.conf."""

from pathlib import Path

import pytest

import pydrmaa_slurm as drmaa
from pydrmaa_slurm import config


@pytest.fixture
def conf(monkeypatch):
    """The file that SLURM_DRMAA_CONF names, not yet written."""
    monkeypatch.setenv("SLURM_DRMAA_CONF", "site.conf")
    return Path("site.conf")


def categories():
    """Load the configuration, and return each category's options."""
    return {name: entry.value for name, entry in config.load().categories.items()}


@pytest.mark.parametrize(
    "text",
    [
        '# a comment\n\njob_categories: {\n\n  default: "-J a#1",\n\n},\n',
        "job_categories: {\n\t\tdefault: '-J a#1'\n}",
        '\ufeff{ "job_categories" : { #old: "x",\r\n default: "-J a#1" } }\r\n',
        "pool_delay: 5\nwait_thread: 1, missing_jobs: ignore, more: {deep: {er: {still: 1}}}\n"
        'job_categories: {default: "-J a#1"}',
    ],
)
def test_the_syntax_of_existing_files_is_read(conf, text):
    conf.write_bytes(text.encode())
    assert categories() == {"default": "-J a#1"}


def test_later_files_win_category_by_category(conf):
    Path(config.SYSTEM_FILE).write_text("cache_job_state: 9, job_categories: {a: system, b: system, c: system}")
    (Path.home() / ".slurm_drmaa.conf").write_text("cache_job_state: 5, job_categories: {b: home, c: home}")
    conf.write_text("job_categories: {c: named}")
    assert (categories(), config.load().cache_job_state) == ({"a": "system", "b": "home", "c": "named"}, 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('job_categories: {\n  default: "-p a\n}', "site.conf:2: the quote"),
        ("job_categories: {\n  default: -p a,\n}", "site.conf:2: unexpected"),
        ('\njob_categories: { default: "-p a"', "site.conf:2: unexpected end of file"),
        ("\n\ncache_job_state = 5", "site.conf:3: unexpected"),
        ("\ncache_job_state: soon", "site.conf:2: cache_job_state must be"),
        ('job_categories: "-p a"', "site.conf:1: job_categories must"),
        ("job_categories: {\na: {}}", "site.conf:2: the category 'a'"),
        ("a\0:\0", "not UTF-8"),
        pytest.param("#" * 2_000_000, "limit", id="large"),
        pytest.param("a:{" * 50_000, "site.conf:1: unexpected end of file", id="deep"),
        (None, "cannot read site.conf"),
    ],
)
def test_a_mistake_is_reported_with_file_and_line(conf, text, message):
    if text:
        conf.write_text(text)
    with pytest.raises(drmaa.DrmsInitException, match=message):
        drmaa.Session.initialize("sim")


def test_a_faulty_category_stops_only_the_jobs_that_use_it(conf):
    conf.write_text('job_categories: {\n  good: "-n 2",\n  bad: "--mem=lots",\n}')
    assert drmaa.explain(drmaa.JobTemplate(jobCategory="good")).descriptor.ntasks == 2
    with pytest.raises(drmaa.InvalidAttributeValueException, match=r"site\.conf:3: category 'bad': --mem"):
        drmaa.explain(drmaa.JobTemplate(jobCategory="bad"))
