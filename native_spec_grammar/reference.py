"""The option table as a reference page: python -m native_spec_grammar.reference > docs/options.md"""

from .options import OLDEST_RELEASE, OPTIONS, Option

_INTRODUCTION = """# Options

Every option that a [native specification](native-specifications.md) can hold. `python -m native_spec_grammar.reference`
writes this page from the option table. `man sbatch` says what each option does.
"""


def page() -> str:
    """Return the page, in Markdown."""
    with_field = []
    passed_on = []
    refused = []
    for option in OPTIONS:
        if option.field:
            with_field.append([_names(option), _value(option), f"`{option.field}`"])
        elif option.refusal:
            refused.append([_names(option), option.refusal])
        else:
            since = "" if option.since == OLDEST_RELEASE else option.since
            passed_on.append([_names(option), _value(option), since])
    return (
        _INTRODUCTION
        + _table("Read into a field", ["option", "value", "field"], with_field)
        + _table("Passed to sbatch as they are", ["option", "value", "since Slurm"], passed_on)
        + _table("Refused", ["option", "why"], refused)
    )


def _names(option: Option) -> str:
    names = [f"`--{name}`" for name in option.names]
    if option.short:
        names.insert(0, f"`-{option.short}`")
    return ", ".join(names)


def _value(option: Option) -> str:
    if option.kind is None:
        return "none"
    if option.bare is None:
        return option.kind.expects
    return f"optional, after `=`: {option.kind.expects}"


def _table(title: str, header: list[str], rows: list[list[str]]) -> str:
    separator = ["---"] * len(header)
    lines = [_row(cells) for cells in (header, separator, *rows)]
    return f"\n## {title}\n\n" + "".join(lines)


def _row(cells: list[str]) -> str:
    escaped = [cell.replace("|", "\\|").replace("*", "\\*") for cell in cells]
    return f"| {' | '.join(escaped)} |\n"


if __name__ == "__main__":
    print(page(), end="")
