"""CPU and memory binding such as verbose,map_cpu:0,4*2."""

import re

import attrs

from .base import Kind, Spelled

_CLAUSES = re.compile(r";|,(?![0-9]|[0-9a-f]+(?:\*[0-9]+)?(?:,|$))")
_ENTRY = re.compile(r"(0x)?([0-9a-f]{1,1024})(?:\*([0-9]{1,9}))?")
_LEVELS = ("sockets", "cores", "threads", "ldoms", "boards")


@attrs.frozen
class Binding(Spelled):
    type: str | None
    entries: tuple[tuple[int, int], ...]  # a map's ids or a mask list's masks, each with its repeat count
    flags: frozenset[str]


def _read_entry(text: str, is_mask: bool) -> tuple[int, int]:
    found = _ENTRY.fullmatch(text)
    if not found or not (is_mask or found[1] or found[2].isdigit()):
        raise ValueError
    return int(found[2], 16 if is_mask or found[1] else 10), int(found[3] or 1)


def _binding(types: tuple[str, ...], list_types: tuple[str, ...], flags: tuple[str, ...]) -> Kind:
    names = {"no": "none", "q": "quiet", "v": "verbose", "p": "prefer"}
    names |= {name[:-1]: name for name in _LEVELS} | {name.replace("_", ""): name for name in list_types}

    def read(text: str) -> Binding:
        chosen, given = None, set()
        entries: tuple[tuple[int, int], ...] = ()
        for clause in _CLAUSES.split(text.lower()):
            name, _, listed = clause.replace("=", ":").partition(":")
            name = names.get(name, name)
            if name in flags and not listed:
                given.add(name)
            elif name in types and not listed:
                chosen, entries = name, ()
            elif name in list_types:
                chosen = name
                entries = tuple(_read_entry(entry, name.startswith("mask")) for entry in listed.split(","))
            else:
                raise ValueError
        return Binding(text, chosen, entries, frozenset(given))

    return Kind(f"[verbose,] then one of {', '.join(types + tuple(f'{name}:LIST' for name in list_types))}", read)


CPU_BIND = _binding(
    ("none", "rank", "rank_ldom", *_LEVELS),
    ("map_cpu", "mask_cpu", "map_ldom", "mask_ldom"),
    ("quiet", "verbose", "one_thread"),
)
MEM_BIND = _binding(
    ("none", "rank", "local"),
    ("map_mem", "mask_mem"),
    ("quiet", "verbose", "prefer", "sort", "nosort"),
)
