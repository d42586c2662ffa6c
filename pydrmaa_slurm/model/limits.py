"""Read the text of a job template's four time limit attributes."""

from native_spec_grammar import dialect
from native_spec_grammar.options import BY_NAME
from native_spec_grammar.values.scalars import read_seconds


def dialect_reading(text: str) -> dialect.Translation | None:
    """Translate a limit into sbatch's spelling, if slurm-drmaa's dialect would translate it in --time."""
    return dialect.translate(BY_NAME["time"], text.strip())


def limit_seconds(text: str) -> int:
    """Read a limit as --time is read, except that a bare number is seconds. 0 is no limit. Raises ValueError."""
    text = text.strip()
    if translation := dialect_reading(text):
        return read_seconds(translation.spelling)
    if text.isdecimal():
        return read_seconds(f"0:0:{text}")
    return read_seconds(text)
