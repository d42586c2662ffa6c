"""The text of the four time limit attributes."""

from native_spec_grammar import dialect
from native_spec_grammar.options import BY_NAME
from native_spec_grammar.values.scalars import read_seconds


def dialect_reading(text: str) -> tuple[str, str] | None:
    """The text as sbatch spells it, and the rule applied, if --time would be translated too."""
    return dialect.translate(BY_NAME["time"], text.strip())


def limit_seconds(text: str) -> int:
    """As --time is read, except that a bare number is seconds; 0 is no limit. Raises ValueError."""
    text = text.strip()
    if reading := dialect_reading(text):
        return read_seconds(reading[0])
    return read_seconds(f"0:0:{text}" if text.isdecimal() else text)
