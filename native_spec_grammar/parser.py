"""Read a specification as getopt_long reads sbatch's command line."""

import re
from typing import NoReturn

from . import dialect
from .errors import SpecError, quoted
from .hints import hint, near_miss
from .options import BY_LETTER, BY_NAME, OPTIONS, Option, abbreviated_by
from .specification import Setting, Specification
from .words import split

_PLAUSIBLE_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_MEM, _MEM_PER_CPU = BY_NAME["mem"], BY_NAME["mem-per-cpu"]
_ACCUMULATING = [(option, option.kind) for option in OPTIONS if option.kind and option.accumulates]


def parse(text: str) -> Specification:
    """Raises SpecError, and nothing else, for any text that is not a specification."""
    return _Parser(text).parse()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.words = split(text)
        self.index = 0  # of the word being read
        self.start = 0  # of the option being read, in the text
        self.settings: list[Setting] = []
        self.notes: list[str] = []

    def parse(self) -> Specification:
        while self.index < len(self.words):
            word, self.start, _ = self.words[self.index]
            if word[:2] == "--" and word != "--":
                self.read_long(word)
            elif word[:1] == "-" and word not in ("-", "--"):
                self.read_letters(word)
            else:
                self.refuse_stray(word)
            self.index += 1
        self.settle_repeats()
        self.settle_rivals()
        return Specification(tuple(self.settings), tuple(self.notes))

    def read_long(self, word: str) -> None:
        name, equals, value = word[2:].partition("=")
        option = BY_NAME.get(name) or self.complete(name)
        if option is None:
            self.settings.append(Setting(None, word, self.start, self.words[self.index][2]))
            return
        if name in option.dialect_names:
            self.notes.append(f"--{name} is read as --{option.name}")
        self.read_value(option, f"--{name}", value if equals else None)

    def complete(self, name: str) -> Option | None:
        if not _PLAUSIBLE_NAME.fullmatch(name):
            self.refuse(f"{quoted('--' + name)} is not an option")
        candidates = abbreviated_by(name)
        if len(candidates) > 1:
            self.refuse(f"--{name} is ambiguous: {', '.join(f'--{option.name}' for option in candidates)}")
        return candidates[0] if candidates else None

    def read_letters(self, word: str) -> None:
        for position in range(1, len(word)):
            if not (option := BY_LETTER.get(word[position])):
                self.refuse(f"{quoted(word)} is not an sbatch option")
            if option.kind:
                self.read_value(option, f"-{option.short}", word[position + 1 :] or None)
                return
            self.read_value(option, f"-{option.short}", None)

    def read_value(self, option: Option, written: str, text: str | None) -> None:
        if option.refusal:
            self.refuse(f"{_label(option, written)} cannot be used here: {option.refusal}")
        if text is None and option.bare is None:
            if self.index + 1 == len(self.words):
                self.refuse(f"{_label(option, written)} needs a value")
            self.index += 1
            text = self.words[self.index][0]
        value = option.bare if text is None else self.convert(option, written, text)
        self.settings.append(Setting(option, value, self.start, self.words[self.index][2]))

    def convert(self, option: Option, written: str, text: str) -> object:
        if option.kind is None:
            self.refuse(f"{_label(option, written)} takes no value, but has {quoted(text)}")
        spelling = text
        if translation := dialect.translate(option, text):
            spelling, rule = translation
            self.notes.append(f"--{option.name}={text} is read as {spelling or 'unset'}: {rule}")
            if not spelling:
                return None
        try:
            return option.kind.read(spelling)
        except ValueError as error:
            shown = "value" if option.field == "export" else f"value {quoted(text)}"
            cause = str(error) or f"expected {option.kind.expects}"
            self.refuse(f"{_label(option, written)} cannot take the {shown}: {cause}")

    def settle_repeats(self) -> None:
        for option, kind in _ACCUMULATING:
            repeats = [setting for setting in self.settings if setting.option is option]
            if len(repeats) > 1:
                texts = [str(each.value) for each in repeats[:-1] if str(each.value).lower() != "none"]
                self.settings.append(repeats[-1]._replace(value=kind.read(",".join([*texts, str(repeats[-1].value)]))))

    def settle_rivals(self) -> None:
        """Options that exclude each other: slurm-drmaa chooses between two of them, sbatch refuses the rest."""
        last = {setting.option: setting for setting in self.settings if setting.option and setting.option.replaces}
        if len(last) < 2:
            return
        if _MEM in last and _MEM_PER_CPU in last:
            in_order = [option for option in last if option in (_MEM, _MEM_PER_CPU)]
            winner, loser = sorted(in_order, key=lambda option: -last[option].value)
            self.notes.append(f"--{winner.name} wins over --{loser.name}: the larger figure, or the first on a tie")
            self.settings = [setting for setting in self.settings if setting.option is not loser]
            del last[loser]
        for option, setting in last.items():
            for rival in last:
                if rival is not option and option.field in rival.replaces and last[rival].start <= setting.start:
                    problem = f"--{option.name} and --{rival.name} exclude each other"
                    raise SpecError(problem, self.text, setting.start, setting.end)

    def refuse_stray(self, word: str) -> NoReturn:
        problem = f"{quoted(word)} is neither an option nor the value of one"
        if self.settings and "=" not in (before := self.words[self.index - 1][0]):
            option = self.settings[-1].option
            if option is None and (meant := near_miss(before)):
                problem += f"; {quoted(before)} is not known: did you mean {meant}?"
            elif before[:2] == "--" and (option is None or option.kind):
                problem += f"; a value for {quoted(before)} must be attached with ="
        self.refuse(problem, after_option=True)

    def refuse(self, problem: str, *, after_option: bool = False) -> NoReturn:
        _, start, end = self.words[self.index]
        first = self.index - 1 if self.index and (after_option or start != self.start) else self.index
        advice = hint([word for word, _, _ in self.words[first : self.index + 1]])
        raise SpecError(f"{problem}; {advice}" if advice else problem, self.text, self.start, end) from None


def _label(option: Option, written: str) -> str:
    return written if written == f"--{option.name}" else f"{written} (--{option.name})"
