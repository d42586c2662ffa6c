"""Where a submission's tag goes: into the spelling of the path of its input.

slurmrestd has no script name to carry it, `argv` crashes 22.05's, and comments belong to users and sites.
`/`, `/.` and `/..` all mean the root, so a run of them before an absolute path spells bits and changes nothing.
"""

import re

_MARK = re.compile(r"((?:/\.?){65,100})/\.\./")


def marked(path: str, tag: str) -> str:
    name, _, tasks = tag.partition("-")
    bits = f"{int(tasks) << 64 | int(name, 16):b}"
    return f"{bits.replace('0', '/').replace('1', '/.')}/..{path}"


def tag_in(path: str | None) -> str | None:
    if not (found := _MARK.match(path or "")):
        return None
    tasks, name = divmod(int(found[1].replace("/.", "1").replace("/", "0"), 2), 2**64)
    return f"{name:016x}-{tasks}"
