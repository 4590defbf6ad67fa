"""Finding the commands in a line of shell, with tree-sitter's grammar for Bash.

The grammar passes over a few things that a shell would run, such as backticks in a here-document.
So the text that it takes for plain is checked too, and a line with any doubt is marked as unclear.
"""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from wake_daemon.config.rules import unquoted

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MAX_CHARACTERS = 50_000
# On broken text the parser's time can grow with the square of its length, or of its pipes.
_MAX_PIPES = 1000
_MAX_PARSE_SECONDS = 0.25
_MAX_TREE_DEPTH = 200
_MAX_NESTED_SHELLS = 4

_SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
_SYSTEM_FOLDERS = ("", "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin")
# Programs that run a command which is among their arguments.
_WRAPPERS = re.compile(
    "builtin|bundle|caffeinate|chronic|command|coproc|doas|env|eval|exec|find|flock|ionice|nice"
    "|nohup|npx|parallel|pipenv|poetry|setsid|stdbuf|sudo|time|timeout|unbuffer|uv|watch|xargs"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_SIMPLE_COMMANDS = ("command", "declaration_command", "unset_command")
_REDIRECTIONS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_NOT_FILES = ("/dev/null", "/dev/stdout", "/dev/stderr")
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_UNREAD_CHARACTERS = re.compile(r"[\x00\r\v\f\ud800-\udfff\ufeff]")


class Expansion(IntEnum):
    """How much a shell may change a word before the command gets it."""

    NONE = 0
    FILE_NAMES = 1  # it has a glob, or starts with ~
    ANYTHING = 2  # it has a variable, a command's output or a list in braces


class Word(NamedTuple):
    """A word with its quotes removed. Whatever would be expanded stands in it as it was written."""

    text: str
    expansion: Expansion = Expansion.NONE

    @property
    def program(self) -> str:
        return self.text.rpartition("/")[2]


Command = tuple[Word, ...]  # with the assignments before it, and without its redirections


@dataclass(slots=True)
class ShellLine:
    """What a line would run and write."""

    commands: list[Command] = field(default_factory=list)
    # The commands in scripts that those hand to a shell, as `sudo sh -c '…'` does.
    indirect: list[Command] = field(default_factory=list)
    written: list[Word] = field(default_factory=list)  # the files that its redirections write
    is_clear: bool = True  # if not, it may run more than these lists have


def read_line(text: str, depth: int = 0) -> ShellLine:
    source = text.encode(errors="replace")
    is_too_large = len(text) > MAX_CHARACTERS or text.count("|") > _MAX_PIPES
    if is_too_large or depth > _MAX_NESTED_SHELLS or not _parses_in_time(source):
        return ShellLine(is_clear=False)
    root = _parser().parse(source).root_node
    line = ShellLine(is_clear=not (root.has_error or _UNREAD_CHARACTERS.search(text)))
    reader = _Reader(source, line)
    for command in reader.commands(root):
        _add(line, command, depth)
    return line


def program_places(command: Command) -> set[int]:
    """Where the name of a program may stand: after any assignments, and after a wrapper."""
    words = list(enumerate(command))
    first = next((place for place, word in words if not _ASSIGNMENT.match(word.text)), None)
    if first is None:
        return set()
    if not _WRAPPERS.fullmatch(command[first].program):
        return {first}
    return {first} | {place for place, word in words[first:] if not word.expansion}


def _add(line: ShellLine, command: Command, depth: int) -> None:
    if _is_only_a_script(command):
        inner = read_line(command[2].text, depth + 1)
        line.commands += inner.commands
        line.indirect += [command, *inner.indirect]
        line.written += inner.written
        line.is_clear &= inner.is_clear
        return
    line.commands.append(command)
    if script := _script_in(command):
        inner = read_line(script.text, depth + 1)
        line.indirect += inner.commands + inner.indirect
        line.is_clear &= inner.is_clear and not script.expansion


def _is_only_a_script(command: Command) -> bool:
    """Whether it is like `bash -lc '…'`, which some agents put around each of their commands."""
    if len(command) != 3 or any(word.expansion for word in command):
        return False
    folder, _, program = command[0].text.rpartition("/")
    return program in _SHELLS and folder in _SYSTEM_FOLDERS and command[1].text in ("-c", "-lc")


def _script_in(command: Command) -> Word | None:
    """The text that a command gives a shell to run. From its input, that could be anything."""
    places = sorted(program_places(command))
    place = next((each for each in places if command[each].program in (*_SHELLS, "eval")), None)
    if place is None:
        return None
    arguments = command[place + 1 :]
    if command[place].program == "eval":
        return _joined(list(arguments), " ")
    for index, word in enumerate(arguments):
        if re.fullmatch(r"-(?=.*c)[a-zA-Z]+", word.text):
            return next((each for each in arguments[index:] if each.text[:1] != "-"), None)
    reads_its_input = all(re.fullmatch(r"-[a-z]*", word.text) for word in arguments)
    return Word("", Expansion.ANYTHING) if reads_its_input and place == places[0] else None


class _Reader:
    """Walks one syntax tree, and notes its redirections and its doubts in a `ShellLine`."""

    def __init__(self, source: bytes, line: ShellLine) -> None:
        self._source, self._line = source, line
        # By a command's node: its words that stand after a redirection, as in `git >log push`.
        self._later_words: dict[int, list[Node]] = {}

    def commands(self, root: "Node") -> Iterator[Command]:
        stack = [(root, "", 0)]
        while stack:
            node, parent, depth = stack.pop()
            if depth > _MAX_TREE_DEPTH:
                self._line.is_clear = False
                continue
            yield from self._visit(node, parent)
            stack += [(child, node.type, depth + 1) for child in reversed(node.children)]

    def _visit(self, node: "Node", parent: str) -> Iterator[Command]:
        if node.type in _SIMPLE_COMMANDS:
            yield from self._simple_commands(node)
        elif node.type == "variable_assignment" and parent not in _SIMPLE_COMMANDS:
            yield (_word(node),)
        elif node.type == "test_command":
            bracket = node.children[0].type
            yield (Word(bracket), Word(_text(node).removeprefix(bracket), Expansion.ANYTHING))
        elif node.type == "redirected_statement":
            self._note_later_words(node)
        elif node.type == "file_redirect":
            self._note_file(node)
        elif _hides_a_command(node):
            self._line.is_clear = False

    def _simple_commands(self, node: "Node") -> Iterator[Command]:
        """After a long pipeline the grammar may take the next line for more arguments."""
        words: list[Word] = []
        end = None
        for child in (*node.children, *self._later_words.get(node.id, ())):
            gap = b" " if end is None else self._source[end : child.start_byte]
            gap, end = gap.replace(b"\\\n", b""), child.end_byte
            if b"\n" in gap and words:
                yield tuple(words)
                words = []
            if child.type in _REDIRECTIONS:
                continue
            if gap or not words:
                words.append(_word(child))
            else:
                words[-1] = _joined([words[-1], _word(child)])
        if words:
            yield tuple(words)

    def _note_later_words(self, statement: "Node") -> None:
        later = [word for each in statement.children for word in _words_after(each)]
        last = statement.children[0]
        while last.type in ("list", "pipeline", "negated_command", "redirected_statement"):
            last = last.children[0 if last.type == "redirected_statement" else -1]
        if last.type in _SIMPLE_COMMANDS:
            self._later_words[last.id] = later + self._later_words.get(last.id, [])
        elif later:
            self._line.is_clear = False

    def _note_file(self, redirection: "Node") -> None:
        operator = next((each.type for each in redirection.children if not each.is_named), "")
        target = redirection.child_by_field_name("destination")
        if target is None or ">" not in operator or operator == ">&-":
            return
        word = _word(target)
        is_descriptor = operator == ">&" and word.text.isdigit()
        if not (is_descriptor or word.text in _NOT_FILES):
            self._line.written.append(word)


def _words_after(node: "Node") -> list["Node"]:
    if node.type == "file_redirect":
        targets = node.children_by_field_name("destination")
        closes = any(each.type in (">&-", "<&-") for each in node.children)
        return targets if closes else targets[1:]
    if node.type == "heredoc_redirect":
        inner = [word for each in node.children for word in _words_after(each)]
        return node.children_by_field_name("argument") + inner
    return []


def _hides_a_command(node: "Node") -> bool:
    """Whether the grammar has taken something for text that a shell would run."""
    if node.type in ("word", "regex", "extglob_pattern", "string_content"):
        signs = r"`|\$\(" if node.type == "string_content" else r"`|[$<>]\(|\n"
        return bool(re.search(signs, _ESCAPED.sub("", _text(node))))
    if node.type == "command_substitution":
        return _text(node).lstrip("$ ").startswith("`") and "\\" in _text(node)
    if node.type == "expansion":  # within double quotes, single quotes in it protect nothing
        return bool(re.search(r"`|'[^']*\$\(", _text(node)))
    if node.type != "heredoc_redirect":
        return False
    parts = {each.type: each for each in node.children}
    start, body = parts.get("heredoc_start"), parts.get("heredoc_body")
    if start is None or body is None or re.search(r"""['"\\]""", _text(start)):
        return False
    text = _ESCAPED.sub("", _text(body))
    found = sum(_text(each).count("$(") for each in body.children if each.type != "heredoc_content")
    return "`" in text or text.count("$(") > found


def _word(node: "Node") -> Word:
    text = _text(node)
    if node.type == "raw_string":
        return Word(text[1:-1])
    if node.type == "string":
        is_plain = all(each.type == "string_content" for each in node.named_children)
        return Word(unquoted(text), Expansion.NONE if is_plain else Expansion.ANYTHING)
    if node.type in ("command_name", "concatenation", "variable_assignment"):
        word = _joined([_word(each) for each in node.children])
        bare = "".join(_text(each) for each in node.children if each.type == "word")
        has_list = "{" in bare and ("," in bare or ".." in bare)
        return Word(word.text, Expansion.ANYTHING) if has_list else word
    if node.type in ("word", "number", "variable_name") or not node.is_named:
        if node.child_count or text == "$":
            return Word(text, Expansion.ANYTHING)
        has_glob = re.search(r"[*?\[]|^~", _ESCAPED.sub("_", text))
        return Word(_ESCAPED.sub(r"\1", text), Expansion.FILE_NAMES if has_glob else Expansion.NONE)
    return Word(text, Expansion.ANYTHING)


def _joined(words: list[Word], between: str = "") -> Word:
    expansion = max((each.expansion for each in words), default=Expansion.NONE)
    return Word(between.join(each.text for each in words), expansion)


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _parses_in_time(source: bytes) -> bool:
    """Try the parser on text that is fed in pieces, and that ends early when the time is up."""
    deadline = time.thread_time() + _MAX_PARSE_SECONDS

    def piece(at: int, _point: object) -> bytes:
        return source[at : at + 256] if time.thread_time() < deadline else b""

    _parser().parse(piece)
    return time.thread_time() < deadline


@cache
def _parser() -> "Parser":
    """The parser is loaded only here, so that nothing pays for it until a command is judged."""
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))
