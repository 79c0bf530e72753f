"""Parses the frames of stack traces from Python, the JVM, Node, Go, Rust, .NET, Ruby, PHP and Swift."""

import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import unquote

_MAX_LINE_CHARS = 1000


class StackFrame(NamedTuple):
    path: str = ""
    """As printed, with forward slashes. Empty if the runtime printed none."""
    line_number: int = 0
    name_parts: tuple[str, ...] = ()
    """The qualified name of the function, without the parts that a compiler generated."""
    namespace: str | None = None
    """What precedes the type in a runtime that always prints it."""
    source_line: str = ""


_PYTHON_FRAMES = (
    re.compile(r'File "(?P<path>[^"]+)", line (?P<line>\d{1,9})(?:,? in (?P<name>[\w.]+))?'),
    re.compile(r"^(?:File )?(?P<path>\S+\.py):(?P<line>\d{1,9})[,:] in (?P<name>[\w.]+)"),  # IPython and pytest.
    re.compile(r"^(?P<path>\S+\.py)c? in (?P<name>[\w.]+)\("),  # IPython before version 8.
)
_JVM_FRAME = re.compile(
    r"(?<!\S)at (?:[^\s(/]*/){0,2}(?P<type>[\w$.]+)\.(?P<name>[\w$<> -]+)"
    r"\((?:(?P<file>[\w$-]+\.\w+)|Unknown Source|Native Method|SourceFile)(?::(?P<line>\d{1,9}))?\)"
)
_DOTNET_FRAME = re.compile(
    r"^(?:at|bei|à|en|в|在|場所) (?P<name>[^\s(]+\.[^\s(]+) ?\([^():]*\)(?:\+\w+\(\))?"
    r"(?:$| \[0x| \w+ (?P<path>.+):\w+ (?P<line>\d{1,9}))"
)
_NODE_FRAMES = (
    re.compile(
        r"(?<!\S)at (?:async )?(?:new )?(?:(?P<name>(?:[gs]et )?[^\s(]+)(?: \[as \S+\])? \()?"
        r"(?P<path>[^\s(].*?):(?P<line>\d{1,9}):\d+\)?(?: \{|,)?$"
    ),
    re.compile(r"^(?P<name>[\w$./<*]*)@(?P<path>\S+):(?P<line>\d{1,9}):\d+$"),  # Firefox and Safari.
)
_GO_LOCATION = re.compile(r"^(?P<path>\S.*\.(?:go|s)):(?P<line>\d{1,9})(?: \+0x.*)?$")
_GO_FUNCTION = re.compile(
    r"(?:created by )?(?:[^\s(]*/)?(?:[^\s(./]+\.)?(?P<name>\S+?)(?:\([^()]*\)| in goroutine \d+)?"
)
_RUST_FUNCTION = re.compile(r"^\d+: +(?:0x[\da-f]+ - )?(?P<name>[<\w].*::.*|\w+)$")
_RUST_LOCATION = re.compile(r"^at (?P<path>.+?):(?P<line>\d{1,9})(?::\d+)?$")
_RUBY_FRAME = re.compile(
    r"(?P<path>(?<![^\s\"'\[])[^\s\"'\[]+):(?P<line>\d{1,9}):in [`'](?:[^'`]* in )?(?P<name>[^']*)'"
)
_PHP_CALL = re.compile(
    r"^#\d+ (?:(?P<path>.+?)\((?P<line>\d{1,9})\)|\[internal function\]): (?P<name>[^(]*)|^#\d+ \{main\}"
)
_SWIFT_FRAME = re.compile(
    r"^\d+\s+(?:\[[a-z ]+\] +)*(?:(?:\S+\s+)?0x[\da-f]+ +|(?=.* at \S+\.swift:))(?P<name>.+?)(?: \+ \d+)?"
    r"(?:(?: in \S+)? at (?P<path>\S+?):(?P<line>\d{1,9})(?::\d+)?"
    r"| \((?P<file>[^():]+):(?P<file_line>\d{1,9})\))?(?: \[inlined\])?$"
)
_LOCATION = re.compile(
    r"(?<![\w./\\@+~-])(?P<path>[\w./\\@+~-]+\.[A-Za-z]{1,6})(?::|#L| on line |, line )(?P<line>\d{1,9})\b"
)
_BRACKETED = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|\([^()]*\)|\{[^{}]*\}")
_NAME = re.compile(r"(?:[^\W\d]|\$)[\w$]*[?!=]?")


def parse_stack_frames(text: str) -> list[StackFrame]:
    """Return the frames in `text`, innermost first. Any other `file:line` counts as a frame with no function."""
    lines = [line[:_MAX_LINE_CHARS].lstrip("> |\t").strip() for line in text.splitlines()]
    python_frames = []
    frames: list[StackFrame] = []
    for index, line in enumerate(lines):
        previous_line = lines[index - 1] if index else ""
        next_line = lines[index + 1] if index + 1 < len(lines) else ""
        if match := _search_any(_PYTHON_FRAMES, line):
            python_frames.append(_create_frame(match)._replace(source_line=next_line))
        elif match := _PHP_CALL.match(line):
            _add_php_call(frames, match)
        elif (match := _RUST_LOCATION.match(line)) and _RUST_FUNCTION.match(previous_line) and frames:
            frames[-1] = _create_frame(match)._replace(name_parts=frames[-1].name_parts)
        elif match := _GO_LOCATION.match(line):
            frames.append(_create_frame(match)._replace(name_parts=_parse_go_function(previous_line)))
        else:
            frames += _parse_single_line(line)
    return python_frames[::-1] + frames


def _parse_single_line(line: str) -> list[StackFrame]:
    for pattern, create_frame in _SINGLE_LINE_FORMATS:
        if matches := list(pattern.finditer(line)):
            return [create_frame(match) for match in matches]
    return []


def _search_any(patterns: tuple[re.Pattern[str], ...], line: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.search(line) for pattern in patterns)), None)


def _create_frame(match: re.Match[str]) -> StackFrame:
    groups = match.groupdict("")
    path = groups.get("path", "").replace("\\", "/")
    if "://" in path:
        path = unquote(path.partition("?")[0])
    return StackFrame(path, int(groups.get("line") or 0), _split_function_name(groups.get("name", "")))


def _split_function_name(name: str) -> tuple[str, ...]:
    """Type arguments, parameters and markers such as `<locals>` or `{{closure}}` are dropped."""
    return tuple(_NAME.findall(_remove_bracketed(name)))


def _remove_bracketed(text: str) -> str:
    replacement_count = 1
    while replacement_count:
        text, replacement_count = _BRACKETED.subn("", text)
    return text


def _add_php_call(frames: list[StackFrame], match: re.Match[str]) -> None:
    """PHP prints a call site beside the function that it calls, which is the function of the preceding frame."""
    frame = _create_frame(match)
    if frames and not frames[-1].name_parts and "{closure" not in (match["name"] or ""):
        frames[-1] = frames[-1]._replace(name_parts=frame.name_parts)
    elif match[0].startswith("#0 ") and frame.name_parts:
        frames.append(StackFrame(name_parts=frame.name_parts))
    if match["name"] is not None:
        frames.append(frame._replace(name_parts=()))


def _parse_go_function(line: str) -> tuple[str, ...]:
    match = _GO_FUNCTION.fullmatch(line)
    parts = re.findall(r"\w+", match["name"].replace("[...]", "")) if match else []
    return tuple(part for part in parts if not re.fullmatch(r"(?:func|gowrap|deferwrap)?\d+|fm", part))


def _create_jvm_frame(match: re.Match[str]) -> StackFrame:
    package, _, type_name = match["type"].rpartition(".")
    parts = [part for part in type_name.split("$") if part and not part.isdigit()]
    name = re.sub(r"^(?:lambda|access|\$anonfun)\$", "", match["name"]).partition("$")[0]
    is_kotlin_lambda = name in ("invoke", "invokeSuspend") and type_name[-1].isdigit()
    if not is_kotlin_lambda and name not in ("<init>", "<clinit>", "new", ""):
        parts.append(name)
    path = f"{package.replace('.', '/')}/{match['file']}" if match["file"] else ""
    return StackFrame(path, int(match["line"] or 0), tuple(parts), package)


def _create_dotnet_frame(match: re.Match[str]) -> StackFrame:
    # `Type.<Method>d__3.MoveNext` is the body of an async method, and `Type.<>c.<Method>b__0` a lambda in it.
    name = re.sub(r"[.+]<>\w+|`\d+", "", match["name"])
    name = re.sub(r"<+([\w.]+)>\$?>?[a-z]\w*.*", r"\1", name)
    qualifier, _, member = _remove_bracketed(name).rpartition(".")
    namespace, _, type_name = qualifier.rstrip(".").rpartition(".")
    parts = type_name.split("+")
    if member not in ("ctor", "cctor"):
        parts.append(re.sub(r"^[gs]et_", "", member))
    return _create_frame(match)._replace(name_parts=tuple(parts), namespace=namespace)


def _create_rust_frame(match: re.Match[str]) -> StackFrame:
    name = re.sub(r"::h[\da-f]{16}$", "", match["name"])
    name = re.sub(r"^<(.+?)(?: as .+?)?>(?=::\w)", r"\1", name)
    return StackFrame(name_parts=_split_function_name(name))


def _create_swift_frame(match: re.Match[str]) -> StackFrame:
    symbol = match["name"]
    if symbol.startswith("$s"):
        parts = _demangle_swift_name(symbol)
    else:
        # The outermost function comes last, as in `closure #1 in Session.perform(_:)`.
        words = _remove_bracketed(re.sub(r" in (?:conformance .*|[^\s.(]+$)", "", symbol)).rpartition(" in ")[2].split()
        name = next((word for word in words if "." in word), words[-1] if words else "")
        parts = _split_function_name(re.sub(r"\.(?:getter|setter|modify|didset|willset)$", "", name))
    path = match["path"] or match["file"] or ""
    if "<" in path:  # Such as `<compiler-generated>`.
        return StackFrame(name_parts=parts)
    return StackFrame(path, int(match["line"] or match["file_line"] or 0), parts)


def _demangle_swift_name(symbol: str) -> tuple[str, ...]:
    """Read the length-prefixed module, types and member. Return nothing if one of them is abbreviated."""
    parts: list[str] = []
    remainder = symbol.removeprefix("$s")
    while match := re.match(r"[1-9]\d{0,2}", remainder):
        end = match.end() + int(match[0])
        parts.append(remainder[match.end() : end])
        remainder = remainder[end:]
        if len(parts) > 1:
            if not remainder.startswith(("C", "V", "O")):
                return tuple(parts)
            remainder = remainder[1:]
    return ()


_SINGLE_LINE_FORMATS: tuple[tuple[re.Pattern[str], Callable[[re.Match[str]], StackFrame]], ...] = (
    (_JVM_FRAME, _create_jvm_frame),
    (_DOTNET_FRAME, _create_dotnet_frame),
    (_SWIFT_FRAME, _create_swift_frame),
    *((pattern, _create_frame) for pattern in (*_NODE_FRAMES, _RUBY_FRAME)),
    (_RUST_FUNCTION, _create_rust_frame),
    (_LOCATION, _create_frame),
)
