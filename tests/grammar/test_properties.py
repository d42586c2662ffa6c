import doctest
import shlex
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st
from support.jobs import output_of, python

import native_spec_grammar
from native_spec_grammar import OPTIONS, SpecError, parse, render
from native_spec_grammar.words import split

SAMPLES = """1 4 0 -1 2-4 1=2 2,4 1.5G 4g 24:00 1-2:3:4 UNLIMITED now+1hour noon 2040-01-02T03:04 1/2 n[1-3],m gpu:k80:2
    gres/gpu k80:2 a&[b*2|c] (a|b)&c afterok:1:2_3 singleton 12.other 1-9:2%3 %5 B:USR1@9 end,FAIL ALL,A=1,B none user
    yes append local map_mem:0,1 verbose,mask_cpu:0xf*2 2:*:1 block:cyclic nomultithread expedite off""".split()  # noqa: SIM905
PIECES = [*SAMPLES, *"-=:,.*%@[]()&|?+_{}'\"\\ \n", "9" * 30, "\u0664", "\u212a", "\u017f"]

any_text = st.text(st.characters(exclude_characters="\0"), max_size=12)
values = st.sampled_from(SAMPLES) | st.lists(st.sampled_from(PIECES), max_size=5).map("".join) | any_text
words = st.builds(
    lambda option, value: f"--{option.name}" + ("" if value is None else f"={value}"),
    st.sampled_from(OPTIONS),
    st.none() | values,
)


def accepted(words):
    """As many of the words as make a specification together."""
    kept = []
    for word in words:
        with suppress(SpecError):
            parse(shlex.join([*kept, word]))
            kept.append(word)
    return shlex.join(kept)


def assert_round_trip(text):
    fields = parse(text).fields
    again = parse(shlex.join(render(fields)))
    assert (again.fields, again.notes) == (fields, ())


@settings(max_examples=400)
@given(st.lists(words, max_size=20).map(accepted))
def test_render_then_parse_is_the_identity(text):
    assert_round_trip(text)


def test_every_option_round_trips_with_every_sample_that_it_takes():
    for option in OPTIONS:
        texts = {accepted([f"--{option.name}{suffix}"]) for suffix in ("", *(f"={each}" for each in SAMPLES))} - {""}
        assert bool(texts) != bool(option.refusal), option.name
        for text in texts:
            assert_round_trip(text)


@settings(max_examples=1500)
@given(st.text() | st.lists(words | values, max_size=4).map(" ".join) | words.map(shlex.quote))
def test_no_text_raises_anything_but_the_grammars_error(text):
    try:
        place = [(each.start, each.end) for each in parse(text).settings]
    except SpecError as error:
        place = [(error.start, error.end)] if str(error) else None
    assert all(0 <= start < end <= len(text) for start, end in place)


@given(st.lists(any_text))
def test_words_are_split_as_a_shell_quotes_them(texts):
    assert [word for word, _, _ in split(shlex.join(texts))] == texts


def test_the_example_in_the_package_holds():
    assert doctest.testmod(native_spec_grammar) == (0, 2)


def test_the_grammar_stands_alone():
    assert output_of(python("import sys, native_spec_grammar; print('pydrmaa_slurm' in sys.modules)")) == "False"
