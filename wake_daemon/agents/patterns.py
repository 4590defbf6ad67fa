"""Matching a command against a pattern. `allow` takes it as written, and `deny` as it is meant."""

import re
import shlex
from fnmatch import fnmatchcase

from wake_daemon.agents.shell_line import Command, Expansion, Word, program_places
from wake_daemon.config.rules import EXECUTE, Pattern, PatternWord


def allows(pattern: Pattern, command: Command) -> bool:
    places = {0}  # each is a number of words that the pattern so far can have matched
    for wanted in pattern:
        if wanted.is_any_words:
            places = _from_first(places, command)
        else:
            places = {at + 1 for at in places if at < len(command) and _fits(command[at], wanted)}
    return len(command) in places


def denies(pattern: Pattern, command: Command, *, if_expanded: bool = False) -> bool:
    """Also past wrappers, a path to the program and options, as in `sudo /bin/git -C x push`.

    With `if_expanded`, it also counts if some value of the command's variables would match.
    """
    places = program_places(command)
    places |= {0} if "=" in pattern[0].glob or pattern[0].is_any_words else set()
    for index, wanted in enumerate(pattern):
        if wanted.is_any_words or wanted.glob.startswith("-"):  # an option may stand anywhere
            places = _from_first(places, command)
        elif index:
            places = _past_options(places, command)
        if wanted.is_any_words:
            continue
        places.discard(len(command))
        if if_expanded and any(_is_unknown(command, at, is_program=not index) for at in places):
            return True
        places = {at + 1 for at in places if _names(command[at], wanted, is_program=not index)}
    return len(command) in places or bool(places and pattern[-1].glob.endswith("*"))


def exact_rule(command: Command) -> str | None:
    """The rule for this command and no other. None if its words do not say what it does."""
    if any(word.expansion is Expansion.ANYTHING or not word.text.isprintable() for word in command):
        return None
    words = (
        re.sub(r"([^\w@%+=:,./~-])", r"\\\1", word.text)
        if word.expansion
        else shlex.quote(word.text)
        for word in command
    )
    return f"{EXECUTE}({' '.join(words)})"


def _fits(word: Word, wanted: PatternWord) -> bool:
    if word.expansion and wanted.is_quoted:
        return False
    if word.expansion is Expansion.ANYTHING and wanted.has_wildcard:
        return False  # `tests/$X` may become several words
    return fnmatchcase(word.text, wanted.glob)


def _names(word: Word, wanted: PatternWord, *, is_program: bool) -> bool:
    texts = (word.text, word.program) if is_program else (word.text,)
    return any(fnmatchcase(text, wanted.glob) for text in texts)


def _is_unknown(command: Command, at: int, *, is_program: bool) -> bool:
    word = command[at]
    if word.expansion is not Expansion.ANYTHING:
        return False
    if is_program:  # `$VENV/bin/pytest` names its program
        return not ("/" in word.text and re.fullmatch(r"[\w.+-]+", word.program))
    return not _may_take_a_value(command[at - 1])


def _from_first(places: set[int], command: Command) -> set[int]:
    return set(range(min(places), len(command) + 1)) if places else set()


def _past_options(places: set[int], command: Command) -> set[int]:
    reached = set(places)
    for at, word in enumerate(command):
        if at in reached and word.text.startswith("-"):
            reached.add(at + 1)
            if _may_take_a_value(word) and at + 1 < len(command):
                reached.add(at + 2)
    return reached


def _may_take_a_value(word: Word) -> bool:
    return word.text.startswith("-") and "=" not in word.text and not word.text.startswith("--no-")
