"""Read a specification as getopt_long reads sbatch's command line."""

import re
from typing import NoReturn

from . import dialect
from .errors import SpecError, quoted
from .hints import hint, near_miss
from .options import BY_LETTER, BY_NAME, OPTIONS, Option, abbreviated_by
from .specification import Setting, Specification
from .values.base import Kind
from .words import split

_PLAUSIBLE_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_MEM = BY_NAME["mem"]
_MEM_PER_CPU = BY_NAME["mem-per-cpu"]
_ACCUMULATING = [(option, option.kind) for option in OPTIONS if option.kind and option.accumulates]


def parse(text: str) -> Specification:
    """Parse a native specification. Raises SpecError, and nothing else, for any text that is not one."""
    return _Parser(text).parse()


class _Parser:
    """The state of one parse. In its methods, `written` is an option's name as the user wrote it, such as -n."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._words = split(text)
        self._index = 0  # of the word being read
        self._option_start = 0  # where the option being read starts in the text
        self._settings: list[Setting] = []
        self._notes: list[str] = []

    def parse(self) -> Specification:
        """Read all the words, and then resolve options that are repeated or in conflict."""
        while self._index < len(self._words):
            word = self._words[self._index]
            self._option_start = word.start
            if word.text in ("-", "--") or not word.text.startswith("-"):
                self._refuse_stray_word(word.text)
            elif word.text.startswith("--"):
                self._read_long_option(word.text)
            else:
                self._read_short_options(word.text)
            self._index += 1
        for option, kind in _ACCUMULATING:
            self._join_repeats(option, kind)
        self._resolve_conflicts()
        return Specification(settings=tuple(self._settings), notes=tuple(self._notes))

    def _add_setting(self, option: Option | None, value: object) -> None:
        end = self._words[self._index].end
        self._settings.append(Setting(option, value, self._option_start, end))

    def _read_long_option(self, word: str) -> None:
        name, equals, value = word[2:].partition("=")
        option = BY_NAME.get(name) or self._expand_abbreviation(name)
        if option is None:
            self._add_setting(None, word)
            return
        if name in option.dialect_names:
            self._notes.append(f"--{name} is read as --{option.name}")
        self._read_value(option, f"--{name}", value if equals else None)

    def _expand_abbreviation(self, name: str) -> Option | None:
        """Return the one option that starts with `name`, or None if none does."""
        if not _PLAUSIBLE_NAME.fullmatch(name):
            self._refuse(f"{quoted('--' + name)} is not an option")
        candidates = abbreviated_by(name)
        if not candidates:
            return None
        if len(candidates) > 1:
            names = ", ".join(f"--{option.name}" for option in candidates)
            self._refuse(f"--{name} is ambiguous: {names}")
        return candidates[0]

    def _read_short_options(self, word: str) -> None:
        """Read a word such as -HOn4. The first option that takes a value gets the rest of the word."""
        for position in range(1, len(word)):
            option = BY_LETTER.get(word[position])
            if option is None:
                self._refuse(f"{quoted(word)} is not an sbatch option")
            if option.kind:
                rest = word[position + 1 :]
                self._read_value(option, f"-{option.short}", rest or None)
                return
            self._read_value(option, f"-{option.short}", None)

    def _read_value(self, option: Option, written: str, attached: str | None) -> None:
        """Set the option to its attached value. Without one, an option that needs a value takes the next word."""
        if option.refusal:
            self._refuse(f"{_label(option, written)} cannot be used here: {option.refusal}")
        if attached is not None:
            value = self._convert(option, written, attached)
        elif option.bare is not None:
            value = option.bare
        elif self._index + 1 < len(self._words):
            self._index += 1
            value = self._convert(option, written, self._words[self._index].text)
        else:
            self._refuse(f"{_label(option, written)} needs a value")
        self._add_setting(option, value)

    def _convert(self, option: Option, written: str, text: str) -> object:
        if option.kind is None:
            self._refuse(f"{_label(option, written)} takes no value, but has {quoted(text)}")
        spelling = text
        if translation := dialect.translate(option, text):
            spelling = translation.spelling
            self._notes.append(f"--{option.name}={text} is read as {spelling or 'unset'}: {translation.rule}")
            if not spelling:
                return None
        try:
            return option.kind.read(spelling)
        except ValueError as error:
            cause = str(error) or f"expected {option.kind.expects}"
            if option.field == "export":  # its value may hold secrets
                self._refuse(f"{_label(option, written)} cannot take the value: {cause}")
            self._refuse(f"{_label(option, written)} cannot take the value {quoted(text)}: {cause}")

    def _join_repeats(self, option: Option, kind: Kind) -> None:
        """Add a setting with all the values of a repeated option. "none" counts only if it is the last."""
        repeats = [setting for setting in self._settings if setting.option is option]
        if len(repeats) < 2:
            return
        *earlier, last = repeats
        texts = [str(setting.value) for setting in earlier if str(setting.value).lower() != "none"]
        texts.append(str(last.value))
        self._settings.append(last._replace(value=kind.read(",".join(texts))))

    def _resolve_conflicts(self) -> None:
        """Refuse options that exclude each other, as sbatch does, except the two that slurm-drmaa chooses between."""
        last = {setting.option: setting for setting in self._settings if setting.option and setting.option.replaces}
        if _MEM in last and _MEM_PER_CPU in last:
            loser = self._choose_memory_option(last)
            self._settings = [setting for setting in self._settings if setting.option is not loser]
            del last[loser]
        for option, setting in last.items():
            for other, other_setting in last.items():
                if other is not option and option.field in other.replaces and other_setting.start <= setting.start:
                    problem = f"--{option.name} and --{other.name} exclude each other"
                    raise SpecError(problem, self._text, setting.start, setting.end)

    def _choose_memory_option(self, last: dict[Option, Setting]) -> Option:
        """Note which of --mem and --mem-per-cpu wins, and return the one that loses."""
        in_order = [option for option in last if option in (_MEM, _MEM_PER_CPU)]
        winner, loser = sorted(in_order, key=lambda option: -last[option].value)
        self._notes.append(f"--{winner.name} wins over --{loser.name}: the larger figure, or the first on a tie")
        return loser

    def _refuse_stray_word(self, word: str) -> NoReturn:
        """Refuse a word that no option takes, and say if it seems meant for the option before it."""
        problem = f"{quoted(word)} is neither an option nor the value of one"
        previous = self._words[self._index - 1].text
        if self._settings and "=" not in previous:
            option = self._settings[-1].option
            meant = option is None and near_miss(previous)
            may_take_value = option is None or option.kind is not None
            if meant:
                problem += f"; {quoted(previous)} is not known: did you mean {meant}?"
            elif previous.startswith("--") and may_take_value:
                problem += f"; a value for {quoted(previous)} must be attached with ="
        self._refuse(problem, is_stray=True)

    def _refuse(self, problem: str, *, is_stray: bool = False) -> NoReturn:
        """Raise SpecError for the option being read, with any advice that fits."""
        word = self._words[self._index]
        suspects = [word.text]
        is_separate_value = word.start != self._option_start
        if self._index > 0 and (is_stray or is_separate_value):
            suspects.insert(0, self._words[self._index - 1].text)
        if advice := hint(suspects):
            problem += f"; {advice}"
        raise SpecError(problem, self._text, self._option_start, word.end) from None


def _label(option: Option, written: str) -> str:
    """Name an option for a message: as it was written, and by its own name if that differs."""
    if written == f"--{option.name}":
        return written
    return f"{written} (--{option.name})"
