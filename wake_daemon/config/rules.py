"""The rules in `allow` and `deny`: a kind of tool, or a pattern such as `execute(git push *)`."""

import glob
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

# The Agent Client Protocol's kinds of tool.
KINDS = (
    "read",
    "edit",
    "delete",
    "move",
    "search",
    "execute",
    "think",
    "fetch",
    "switch_mode",
    "other",
)
ALL = "all"
EXECUTE = "execute"

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_RULE = re.compile(rf"""\s*(\w+)(?:\(((?:{_QUOTED}|[^'"\\()])*)\))?\s*(?:,(?=.)|\Z)""", re.DOTALL)
_WORD = re.compile(rf"""(?:{_QUOTED}|[^\s'"\\])+""", re.DOTALL)
_PIECE = re.compile(rf"{_QUOTED}|.", re.DOTALL)


class PatternWord(NamedTuple):
    """One word of a pattern."""

    glob: str  # for `fnmatch`. Only the stars that the user left bare are special in it
    is_quoted: bool  # it stands for plain text, and so for no word that a shell would expand
    has_wildcard: bool

    @property
    def is_any_words(self) -> bool:
        return self.glob == "*"


Pattern = tuple[PatternWord, ...]


def read_rules(given: Iterable[str]) -> tuple[str, ...]:
    """The rules that a user has listed, one in each text or several with commas between them.

    Raises `ValueError`, whose message goes after the name of the key or the option.
    """
    return tuple(rule for text in given for rule in _rules_in(text))


def patterns_in(rules: Iterable[str]) -> list[Pattern]:
    """The patterns among rules that `read_rules` has returned."""
    start = f"{EXECUTE}("
    return [_pattern(rule[len(start) : -1]) for rule in rules if rule.startswith(start)]


def unquoted(piece: str) -> str:
    """What a shell makes of one quoted string, or of one character after a backslash."""
    if piece[0] == "'":
        return piece[1:-1]
    if piece[0] == '"':
        return re.sub(r'\\([$`"\\])|\\\n', r"\1", piece[1:-1])
    return piece[-1]


def _rules_in(text: str) -> Iterator[str]:
    place = 0
    while place < len(text) or place == 0:
        found = _RULE.match(text, place)
        if not found and "(" in text:
            raise ValueError(
                f"has {text[:100]!r}, whose quotes or brackets do not pair up as in execute(git *)"
            )
        if not found or found[1] not in (*KINDS, ALL):
            raise ValueError(
                f"has an unknown kind of tool: expected {', '.join(KINDS)}, {ALL},"
                " or a pattern such as execute(pytest *)"
            )
        kind, pattern, place = found[1], found[2], found.end()
        if pattern is not None:
            _check_pattern(kind, pattern)
        yield kind if pattern is None else f"{kind}({pattern})"


def _check_pattern(kind: str, pattern: str) -> None:
    """A pattern that could never match must not pass, since in `deny` it would guard nothing."""
    if kind != EXECUTE:
        raise ValueError(f"has a pattern for {kind}, but only {EXECUTE} takes one")
    if not pattern.strip():
        raise ValueError(f"has an empty pattern; plain {EXECUTE} stands for every command")
    if sign := next((each for each in _PIECE.findall(pattern) if each in set(";&|<>\n")), None):
        raise ValueError(
            f"has {sign!r} in a pattern, which is only the words of one command;"
            " give each command a rule of its own"
        )


@lru_cache(maxsize=1024)
def _pattern(text: str) -> Pattern:
    return tuple(_pattern_word(_PIECE.findall(word)) for word in _WORD.findall(text))


def _pattern_word(pieces: list[str]) -> PatternWord:
    parts = (each if each == "*" else glob.escape(unquoted(each)) for each in pieces)
    return PatternWord("".join(parts), any(each[0] in "'\"" for each in pieces), "*" in pieces)
