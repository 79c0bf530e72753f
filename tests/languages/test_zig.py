"""Zig: containers, files as structs and declared types."""

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows

FILES = {
    "src/pool.zig": """\
pub const Pool = struct {
    next: ?*Pool,
    pub fn init() !Pool {}
    pub fn drain(self: *@This()) void {
        if (self.next) |next| next.drain(); // => Pool.drain Pool.next
    }
};
pub fn List(comptime T: type) type {
    return struct { pub fn drain(_: T) void {} };
}
""",
    "src/Server.zig": """\
const Server = @This();
pub fn stop(self: *Server) void { self.stop(); } // => Server.stop
""",
    "src/main.zig": """\
const std = @import("std");
const pools = @import("pool.zig");
const Pool = pools.Pool;
fn run(all: []const pools.Pool, unknown: anytype, list: pools.List(u8)) !void {
    const pool = try Pool.init(); // => Pool.init
    pool.drain(); // => Pool.drain
    for (all) |item| item.drain(); // => Pool.drain
    unknown.drain(); // => Pool.drain:unresolved List.drain:unresolved
    unknown.stop(); // => Server.stop:unresolved
    list.drain(); // => List.drain
    _ = Pool{ .next = null }; // => Pool.next
    std.heap.Arena.init();
}
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


def test_references_match_markers(session):
    assert {name: find_reference_rows(session, name) for name in EXPECTED_ROWS} == EXPECTED_ROWS


def test_outline_lists_definitions(session):
    rows = "outline('src/pool.zig', depth=9)"
    assert session.evaluate_json(f"[(row.kind, row.qualified_name, row.end_line) for row in {rows}]") == [
        ["struct", "Pool", 7],
        ["field", "Pool.next", 2],
        ["function", "Pool.init", 3],
        ["function", "Pool.drain", 6],
        ["function", "List", 10],
        ["function", "List.drain", 9],
    ]


def test_imports_resolve_to_files(session):
    assert session.evaluate_json("[row.target for row in imports('src/main.zig')]") == [None, "src/pool.zig"]
