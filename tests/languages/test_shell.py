"""Shell: sourced files, local variables and commands in arguments."""

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows

FILES = {
    "lib/log.sh": """\
LEVEL=1
log_error() {
  local LEVEL=2
  echo "$LEVEL"
}
function cleanup {
  echo "${LEVEL:-0}" # // => log.LEVEL
}
""",
    "bin/deploy": """\
#!/usr/bin/env bash
source "$(dirname "$0")/../lib/log.sh"
. /etc/profile
trap 'cleanup now' EXIT # // => log.cleanup
result=$(log_error a) # // => log.log_error
retry 3 log_error # // => log.log_error:unparsed
python -c 'import jobs; jobs.migrate()' # // => jobs.migrate:unparsed
""",
    "other.sh": """\
cleanup() { :; }
cleanup
""",
    "lib/lock.sh": "wait-for-lock() { :; }\nunused-helper() { :; }\nretry 3 wait-for-lock\n",
    "test/log.bats": '@test "logs" {\n  run log_error # // => log.log_error\n}\n',
    "jobs.py": """\
def migrate(): pass
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


def test_references_match_markers(session):
    assert {name: find_reference_rows(session, name) for name in EXPECTED_ROWS} == EXPECTED_ROWS


def test_outline_lists_definitions(session):
    rows = "outline('lib/log.sh', depth=9)"
    assert session.evaluate_json(f"[(row.kind, row.qualified_name, row.end_line) for row in {rows}]") == [
        ["variable", "LEVEL", 1],
        ["function", "log_error", 5],
        ["function", "cleanup", 8],
    ]


def test_function_passed_as_an_argument_is_not_unused(session):
    assert session.evaluate_json("[row.name for row in find_unused('lib/lock.sh')]") == ["unused-helper"]


def test_imports_resolve_to_files(session):
    assert session.evaluate_json("[row.target for row in imports('bin/deploy')]") == ["lib/log.sh", None]
