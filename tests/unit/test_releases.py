"""Slurm's releases, and the tables of their differences."""

import pytest

from native_spec_grammar import OPTIONS
from native_spec_grammar.options import OLDEST_RELEASE
from pydrmaa_slurm.model.releases import API_VERSIONS, OLDEST, RELEASES, ApiDifference, Difference, Release


def test_releases_are_ordered_by_their_numbers_and_print_as_written():
    texts = ["22.05", "22.05.8", "23.11.5", "23.11.10-0rc1", "24.05.0"]
    assert [str(release) for release in sorted(map(Release.parse, reversed(texts)))] == texts
    assert Release.parse("24.05") == Release.parse("24.05.0")


@pytest.mark.parametrize(
    ("text", "expected"),
    [("23.02.9", False), ("23.11.4", False), ("23.11.5", True), ("23.11.10", True), ("99.05", True)],
)
def test_a_difference_holds_from_its_release_on(text, expected):
    assert Release.parse(text).has(Difference.REST_JOB_STATES) is expected


def test_an_api_difference_can_be_missing_from_later_versions():
    assert [version for version in API_VERSIONS if ApiDifference.CORES_PER_SOCKET_KEY.is_in(version)][-2:] == [45, 40]
    assert not ApiDifference.JOB_DESC_FIELDS.is_in(38)


def test_differences_and_options_name_only_known_releases():
    assert {difference.since.text[:5] for difference in Difference} <= RELEASES.keys()
    assert {difference.since for difference in ApiDifference} <= set(API_VERSIONS)
    assert {option.since for option in OPTIONS} <= RELEASES.keys()
    assert OLDEST.text == OLDEST_RELEASE


@pytest.mark.parametrize("table", [Difference, ApiDifference])
def test_no_difference_is_an_alias_of_another(table):
    assert len(table) == len(table.__members__)
