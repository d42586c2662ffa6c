"""Read the sbatch command line that Slurm records for a job."""

import functools
import re
from collections.abc import Iterator

from native_spec_grammar import OPTIONS
from native_spec_grammar.values.arrays import read_array

_NEEDS_VALUE = [option for option in OPTIONS if option.bare is None]
_LONG_NAMES = {option.name for option in _NEEDS_VALUE}
_SHORT_NAMES = {option.short: option.name for option in _NEEDS_VALUE if option.short}


@functools.lru_cache(maxsize=64)  # each task's record has the line
def array_size(line: str) -> int:
    """Return the number of tasks that the line asks for, or 0 if it does not show one."""
    indices = dict(_options(line)).get("array") or _array_after_unclear_words(line)
    if not indices:
        return 0
    try:
        return len(read_array(indices).indices())
    except ValueError:
        return 0


def _array_after_unclear_words(line: str) -> str | None:
    """Find the indices where a value with spaces hides them. After a script's name, -a may be the script's own."""
    options = "--array[= ]|-a ?" if " --wrap" in line else "--array[= ]"
    found = re.search(rf" (?:{options})([0-9][0-9,:%-]*)(?: |$)", line)
    return found and found[1]


def _options(line: str) -> Iterator[tuple[str, str]]:
    """Yield the options that have values, up to the script's name.

    Slurm joins the words without quoting them, so a value with a space in it ends the options too.
    """
    words = iter(line.split()[1:])
    for word in words:
        if word.startswith("--"):
            name, has_value, value = word[2:].partition("=")
            if not has_value and name in _LONG_NAMES:
                value = next(words, "")
        elif word.startswith("-"):
            name, value = _short_option(word)
            if name and not value:
                value = next(words, "")
        else:
            return
        if name == "wrap":  # what follows may be the command's own options
            return
        yield name, value


def _short_option(word: str) -> tuple[str, str]:
    """Return the first option that needs a value in a word such as -Ha0-3, and the rest of the word."""
    for position, letter in enumerate(word):
        if letter in _SHORT_NAMES:
            return _SHORT_NAMES[letter], word[position + 1 :]
    return "", ""
