"""Elixir: aliases, imports, clauses and behaviours."""

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows, find_subclass_names

FILES = {
    "lib/shop/cart.ex": """\
defmodule Shop.Cart do
  @behaviour Shop.Storage
  @limit 5
  defstruct [:owner, items: []]
  @spec total(t) :: integer
  def total(%{items: []}), do: 0
  def total(total) when total > @limit do # // => Cart.limit
    total |> round_up # // => Cart.round_up
  end
  defp round_up(value), do: value
  defmodule Line do
    def price, do: Shop.Cart.total(1) # // => Cart.total
  end
end
""",
    "lib/shop/storage.ex": """\
defmodule Shop.Storage do
  @callback load(term) :: term
end
""",
    "lib/web.ex": """\
defmodule Web do
  alias Shop.{Cart, Storage}
  alias Shop.Cart.Line, as: Row
  import Shop.Cart
  require Logger
  def show(module) do
    Cart.total(1) # // => Cart.total
    Enum.map([], &total/1) # // => Cart.total
    module.total(1) # // => Cart.total:unresolved
    apply(Cart, :total, []) # // => Cart.total:unresolved
    Money.total(1)
    Row.price() # // => Line.price
  end
end
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


def test_references_match_markers(session):
    assert {name: find_reference_rows(session, name) for name in EXPECTED_ROWS} == EXPECTED_ROWS


def test_outline_lists_definitions(session):
    rows = "outline('lib/shop/cart.ex', depth=9)"
    assert session.evaluate_json(f"[(row.kind, row.qualified_name, row.end_line) for row in {rows}]") == [
        ["module", "Shop.Cart", 14],
        ["constant", "Shop.Cart.limit", 3],
        ["field", "Shop.Cart.owner", 4],
        ["field", "Shop.Cart.items", 4],
        ["method", "Shop.Cart.total", 9],
        ["method", "Shop.Cart.round_up", 10],
        ["module", "Shop.Cart.Line", 13],
        ["method", "Shop.Cart.Line.price", 12],
    ]


def test_imports_resolve_to_files(session):
    assert session.evaluate_json("[row.target for row in imports('lib/web.ex')]") == [
        "lib/shop/cart.ex",
        "lib/shop/storage.ex",
        "lib/shop/cart.ex",
        "lib/shop/cart.ex",
        None,
    ]


def test_subclasses_follow_declared_bases(session):
    assert find_subclass_names(session, "Storage") == ["Cart"]
