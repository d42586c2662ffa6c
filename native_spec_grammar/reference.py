"""The option table as a reference page: python -m native_spec_grammar.reference > docs/options.md"""

from .options import OLDEST_RELEASE, OPTIONS, Option

_INTRODUCTION = """# Options

Every option that a [native specification](native-specifications.md) can hold. `python -m native_spec_grammar.reference`
writes this page from the option table. `man sbatch` says what each option does.
"""


def _names(option: Option) -> str:
    names = [f"--{name}" for name in (option.name, *option.aliases, *option.dialect_names)]
    return ", ".join(f"`{name}`" for name in [*([f"-{option.short}"] if option.short else []), *names])


def _value(option: Option) -> str:
    if option.kind is None:
        return "none"
    return ("" if option.bare is None else "optional, after `=`: ") + option.kind.expects


def _table(title: str, header: list[str], rows: list[list[str]]) -> str:
    cells = [[cell.replace("|", "\\|").replace("*", "\\*") for cell in row] for row in rows]
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells)]
    return "\n".join([f"\n## {title}\n", *lines, ""])


def page() -> str:
    read = [[_names(each), _value(each), f"`{each.field}`"] for each in OPTIONS if each.field]
    passed = [
        [_names(each), _value(each), "" if each.since == OLDEST_RELEASE else each.since]
        for each in OPTIONS
        if not (each.field or each.refusal)
    ]
    refused = [[_names(each), each.refusal] for each in OPTIONS if each.refusal]
    return (
        _INTRODUCTION
        + _table("Read into a field", ["option", "value", "field"], read)
        + _table("Passed to sbatch as they are", ["option", "value", "since Slurm"], passed)
        + _table("Refused", ["option", "why"], refused)
    )


if __name__ == "__main__":
    print(page(), end="")
