"""Lua: module tables, metatables and `require`."""

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows, find_subclass_names

FILES = {
    "lua/app/store.lua": """\
local Store = {}
Store.__index = Store
local function encode() end
function Store.new()
  return setmetatable({}, Store)
end
function Store:save() end
Store.close = function() end
Store.encode = encode -- // => store.encode
function Store:flush()
  self:save() -- // => Store.save
end
return Store
""",
    "lua/app/util/init.lua": """\
local function trim() end
return { trim = trim, split = function() end } -- // => util.trim
""",
    "main.lua": """\
local Store = require("app.store")
local trim = require("app.util").trim
local Cache = setmetatable({}, { __index = Store })
local Other = { save = function() end }
local function run(unknown)
  Store.new():save() -- // => Store.save Store.new
  Cache:save() -- // => Store.save
  unknown:save() -- // => Store.save:unresolved
  Other.save()
  Store.encode() -- // => store.encode
  trim() -- // => util.trim
  require "app.util".split() -- // => util.split
  require("socket").listen({ on_close = function() end })
end
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


def test_references_match_markers(session):
    assert {name: find_reference_rows(session, name) for name in EXPECTED_ROWS} == EXPECTED_ROWS


def test_outline_lists_definitions(session):
    rows = "outline('lua/app/store.lua', depth=9)"
    assert session.evaluate_json(f"[(row.kind, row.qualified_name, row.end_line) for row in {rows}]") == [
        ["class", "Store", 1],
        ["function", "Store.new", 6],
        ["method", "Store.save", 7],
        ["method", "Store.close", 8],
        ["method", "Store.flush", 12],
        ["function", "encode", 3],
    ]


def test_callback_in_an_argument_is_a_definition(session):
    assert session.evaluate_json("[row.qualified_name for row in find_definition('on_close')]") == ["run.on_close"]


def test_imports_resolve_to_files(session):
    assert session.evaluate_json("[row.target for row in imports('main.lua')]") == [
        "lua/app/store.lua",
        "lua/app/util/init.lua",
        "lua/app/util/init.lua",
        None,
    ]


def test_subclasses_follow_declared_bases(session):
    assert find_subclass_names(session, "Store") == ["Cache"]
