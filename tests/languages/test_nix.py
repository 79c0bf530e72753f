"""Nix: `let`, attribute sets and imported paths."""

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows

FILES = {
    "lib/default.nix": """\
{ pkgs }:
let
  prefix = name: suffix name; # // => lib.suffix
  suffix = name: name;
in {
  mkService = suffix: prefix suffix; # // => lib.prefix
  ports.http = pkgs.build { pname = "a"; };
}
""",
    "host.nix": """\
{ pkgs, args }:
let
  tools = import ./lib { inherit pkgs; };
  inherit (tools) mkService; # // => lib.mkService
in {
  imports = [ ./missing.nix ];
  first = tools.mkService 1; # // => lib.mkService
  second = mkService 2; # // => lib.mkService
  third = args.mkService 3; # // => lib.mkService:unresolved
}
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


def test_references_match_markers(session):
    assert {name: find_reference_rows(session, name) for name in EXPECTED_ROWS} == EXPECTED_ROWS


def test_outline_lists_definitions(session):
    rows = "outline('lib/default.nix', depth=9)"
    assert session.evaluate_json(f"[(row.kind, row.qualified_name, row.end_line) for row in {rows}]") == [
        ["function", "prefix", 3],
        ["function", "suffix", 4],
        ["function", "mkService", 6],
        ["variable", "ports.http", 7],
    ]


def test_imports_resolve_to_files(session):
    assert session.evaluate_json("[row.target for row in imports('host.nix')]") == ["lib/default.nix", None]
