"""Classifies a file by its path as source, a test, prose or generated."""

import enum
import functools
import os
import re


class FileCategory(enum.IntEnum):
    """In the order that results are shown."""

    SOURCE = 0
    TEST = 1
    DOCS = 2
    GENERATED = 3


_GENERATED_DIRECTORY = re.compile(
    r"(?i)/(?:_?vendor|third_?party|node_modules|dist|_*generated_*|locales?|translations)/"
)
_GENERATED_NAME = re.compile(
    r"(?:[.-]min\.\w+|\.(?:map|lock|pot?|snap|svg|d\.[cm]?ts)|-lock\.\w+|^go\.sum"
    r"|\.(?:(?:pb\.gw|pb\.validate|connect)\.go|pb(?:enum|grpc|json)\.dart|pbobjc\.[hm]|grpc\.swift)"
    r"|\.pb\.\w+|_pb2(?:_grpc)?\.pyi?|_pb\.(?:[jt]s|rb)|(?:OuterClass|OrBuilder)\.java|\.sql\.go)$"
)
_DOCS_DIRECTORY = re.compile(
    r"(?i)(?<!/com|/org|/net)/(?:docs?|docs?_\w+|documentation|_?examples?|samples?|demos?|tutorials?)/"
)
_DOCS_NAME = re.compile(r"\.(?:md|mdx|rst|adoc)$|(?<!CMakeLists)\.txt$|^(?:README|CHANGE|NEWS|LICEN[CS]E|AUTHORS)")
_TEST_DIRECTORY = re.compile(
    r"""(?i:/(?:[\w.-]+[_.-])?(?:tests|e2e)/
    | /(?:(?:unit|integration|functional|system|acceptance|smoke|e2e|ui)[_-]?tests?
        |__(?:tests?|mocks|snapshots|fixtures)__
        |test[_-]?(?:data|fixtures|suite)|selftests|fixtures|cypress|bench|benches|benchmarks?)/)
    | [a-z]Tests/ | \.Test/ | /src/(?:it|[a-z]\w*Test)/ | ^/t/""",
    re.VERBOSE,
)
_TEST_NAME = re.compile(
    r"""^test[_-].*\.(?:py|rb|c|cc|cpp|[cm]?js|ts|sh|lua|exs|[rR]|jl|php)$
    | ^(?:conftest\.py|tests\.(?:py|rs)|tests?\.(?:[cm]?[jt]sx?))$
    | _(?:unit)?test\.\w+$ | [_-]tests\.(?:py|rs|erl|cc|cpp)$ | _SUITE\.erl$
    | [._-](?:test|test-d|spec|cy)\.(?:[cm]?[jt]sx?|rb|lua|cr|coffee)$
    | [a-z\d]Tests?\.(?:java|kt|scala|groovy|cs|fs|swift|mm?|php|cpp)$""",
    re.VERBOSE,
)
_SPEC_DIRECTORY = re.compile(r"(?i)/specs?/")
_SPEC_NAME = re.compile(r"\.(?:rb|erb|[cm]?[jt]sx?|coffee|lua|cr|php)$")
"""The languages whose tests are in `spec/`. Elsewhere such a directory holds a specification or its types."""
_JVM_SOURCE_SET = re.compile(r"/src/(?P<name>\w+)/(?:java|kotlin|scala|groovy|resources)/")
_LIBRARY_TEST_DIRECTORY = re.compile(r"^/lib/.+/test/$|/src/(?:.+/)?Test/$")
"""A library's support for testing, as in `lib/rack/test/` (Ruby) and `src/Bundle/Test/` (PHP)."""


@functools.lru_cache(1 << 14)
def classify_file(path: str) -> FileCategory:
    """`path` is relative to the root, which is the working directory. A directory's path ends with "/"."""
    directory, _, name = path.rpartition("/")
    directory_category = _classify_directory(directory)
    if directory_category == FileCategory.GENERATED or _GENERATED_NAME.search(name):
        return FileCategory.GENERATED
    if is_test_file(path):
        return FileCategory.TEST
    if directory_category == FileCategory.DOCS or _DOCS_NAME.search(name):
        return FileCategory.DOCS
    return FileCategory.SOURCE


def is_test_file(path: str) -> bool:
    """Return whether `path` is a test or supports tests. A generated or vendored file can be a test too."""
    directory, _, name = path.rpartition("/")
    match _get_test_scope(directory):
        case _TestScope.ALL_FILES:
            return True
        case _TestScope.NO_FILES:
            return False
        case _TestScope.SPEC_FILES if not name or _SPEC_NAME.search(name):
            return True
    return _TEST_NAME.search(name) is not None


class _TestScope(enum.Enum):
    """Which files in a directory are tests."""

    ALL_FILES = enum.auto()
    SPEC_FILES = enum.auto()
    NAMED_FILES = enum.auto()
    NO_FILES = enum.auto()


def _remove_package_path(directory: str) -> str:
    """Return "/directory/" without the JVM package, whose names say nothing about the role of its files."""
    delimited = f"/{directory}/"
    source_set = _JVM_SOURCE_SET.search(delimited)
    return delimited[: source_set.end()] if source_set else delimited


@functools.lru_cache(1 << 16)
def _classify_directory(directory: str) -> FileCategory:
    delimited = _remove_package_path(directory)
    if _GENERATED_DIRECTORY.search(delimited):
        return FileCategory.GENERATED
    return FileCategory.DOCS if _DOCS_DIRECTORY.search(delimited) else FileCategory.SOURCE


@functools.lru_cache(1 << 16)
def _get_test_scope(directory: str) -> _TestScope:
    delimited = _remove_package_path(directory)
    if _TEST_DIRECTORY.search(delimited):
        return _TestScope.ALL_FILES
    for match in re.finditer(r"(?i)/test(?=/)", delimited):
        if not _is_library_package(delimited[: match.end() + 1]):
            return _TestScope.ALL_FILES
    if (source_set := _JVM_SOURCE_SET.search(delimited)) and source_set["name"].lower().endswith("main"):
        return _TestScope.NO_FILES
    return _TestScope.SPEC_FILES if _SPEC_DIRECTORY.search(delimited) else _TestScope.NAMED_FILES


@functools.lru_cache(1 << 10)
def _is_library_package(delimited_directory: str) -> bool:
    """Return whether a directory named `test` is product code, such as `django/test`.

    It is if it contains no file named like a test, and is either a Python subpackage or in a library's source tree.
    """
    directory = delimited_directory.strip("/")
    is_subpackage = os.path.isfile(os.path.join(os.path.dirname(directory), "__init__.py"))
    if not is_subpackage and not _LIBRARY_TEST_DIRECTORY.search(delimited_directory):
        return False
    try:
        names = os.listdir(directory)
    except OSError:
        return False
    if is_subpackage and "__init__.py" not in names:
        return False
    return not any(map(_TEST_NAME.search, names))
