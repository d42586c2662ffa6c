import re
from pathlib import Path

import pytest
from support.jobs import output_of, python

from native_spec_grammar.reference import page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SNIPPETS = [
    pytest.param(code, id=path.name)
    for path in PAGES
    for code in re.findall(r"^```python\n(.*?)^```", path.read_text(), re.MULTILINE | re.DOTALL)
]


def test_the_option_reference_is_current():
    assert (ROOT / "docs/options.md").read_text() == page()


def test_links_lead_somewhere():
    links = [(path, link) for path in PAGES for link in re.findall(r"\]\(([^)#]+)", path.read_text())]
    assert links
    assert [link for path, link in links if not (path.parent / link).exists()] == []


@pytest.mark.parametrize("code", SNIPPETS)
def test_python_in_the_manual_prints_what_its_comments_say(code):
    assert output_of(python(code)).splitlines() == re.findall(r"^ *print\(.*\)  # (.*)$", code, re.MULTILINE)
