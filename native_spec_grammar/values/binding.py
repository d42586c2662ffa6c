"""CPU and memory binding such as verbose,map_cpu:0,4*2.

Check this against Slurm's slurm_verify_cpu_bind and slurm_verify_mem_bind.
"""

import re

import attrs

from .base import Kind, Spelled

# A comma separates clauses, unless the next entry of a list follows it.
_CLAUSE_SEPARATOR = re.compile(r";|,(?![0-9]|[0-9a-f]+(?:\*[0-9]+)?(?:,|$))")
_ENTRY = re.compile(r"(?P<hex_prefix>0x)?(?P<digits>[0-9a-f]{1,1024})(?:\*(?P<repeats>[0-9]{1,9}))?")
_LEVELS = ("sockets", "cores", "threads", "ldoms", "boards")
_SHORT_NAMES = {"no": "none", "q": "quiet", "v": "verbose", "p": "prefer"}


@attrs.frozen
class Binding(Spelled):
    """The value of --cpu-bind or --mem-bind."""

    type: str | None
    entries: tuple[tuple[int, int], ...]  # a map's ids or a mask list's masks, each with its repeat count
    flags: frozenset[str]


def _read_entry(text: str, is_mask: bool) -> tuple[int, int]:
    """Read an id or a mask, and its repeat count. Masks are hexadecimal even without 0x."""
    found = _ENTRY.fullmatch(text)
    if found is None:
        raise ValueError
    repeats = int(found["repeats"] or 1)
    if is_mask or found["hex_prefix"]:
        return int(found["digits"], 16), repeats
    if not found["digits"].isdigit():
        raise ValueError
    return int(found["digits"]), repeats


def _binding_kind(*, types: tuple[str, ...], list_types: tuple[str, ...], flags: tuple[str, ...]) -> Kind:
    """Make the kind of a binding with these words. Each of `list_types` is followed by a list."""
    full_names = dict(_SHORT_NAMES)
    for level in _LEVELS:
        full_names[level.removesuffix("s")] = level
    for list_type in list_types:
        full_names[list_type.replace("_", "")] = list_type

    def read(text: str) -> Binding:
        chosen_type = None
        entries: tuple[tuple[int, int], ...] = ()
        given_flags = set()
        for clause in _CLAUSE_SEPARATOR.split(text.lower()):
            name, _, listed = clause.replace("=", ":").partition(":")
            name = full_names.get(name, name)
            if name in flags and not listed:
                given_flags.add(name)
            elif name in types and not listed:
                chosen_type = name
                entries = ()
            elif name in list_types:
                chosen_type = name
                entries = tuple(_read_entry(entry, name.startswith("mask")) for entry in listed.split(","))
            else:
                raise ValueError
        return Binding(text, chosen_type, entries, frozenset(given_flags))

    with_lists = [f"{name}:LIST" for name in list_types]
    choices = ", ".join([*types, *with_lists])
    return Kind(f"[verbose,] then one of {choices}", read)


CPU_BIND = _binding_kind(
    types=("none", "rank", "rank_ldom", *_LEVELS),
    list_types=("map_cpu", "mask_cpu", "map_ldom", "mask_ldom"),
    flags=("quiet", "verbose", "one_thread"),
)
MEM_BIND = _binding_kind(
    types=("none", "rank", "local"),
    list_types=("map_mem", "mask_mem"),
    flags=("quiet", "verbose", "prefer", "sort", "nosort"),
)
