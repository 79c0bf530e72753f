"""Haskell: export lists, qualified imports, pattern variables and instances."""

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows, find_subclass_names

FILES = {
    "src/Shop/Cart.hs": """\
module Shop.Cart (Cart(..), Priced(..), total) where -- // => Cart.total
data Cart = Empty | Full { items :: [Int] }
class Priced a where
  price :: a -> Int
instance Priced Cart where
  price = total -- // => Cart.total
total :: Cart -> Int
total Empty = 0 -- // => Cart.Empty
total cart = hidden (items cart) -- // => Cart.items Cart.hidden
a `hidden` b = a
""",
    "src/Shop.hs": """\
module Shop (module Shop.Cart) where
import Shop.Cart
""",
    "app/Main.hs": """\
import qualified Shop.Cart as Cart
import Shop
import qualified Data.Map as Map
first = Cart.total Empty -- // => Cart.total Cart.Empty
second = total (Full { items = [] }) -- // => Cart.total Cart.items
third total = total + 1
fourth = total where total = Map.total
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


def test_references_match_markers(session):
    assert {name: find_reference_rows(session, name) for name in EXPECTED_ROWS} == EXPECTED_ROWS


def test_outline_lists_definitions(session):
    rows = "outline('src/Shop/Cart.hs', depth=9)"
    assert session.evaluate_json(f"[(row.kind, row.qualified_name, row.end_line) for row in {rows}]") == [
        ["struct", "Cart", 2],
        ["constant", "Cart.Empty", 2],
        ["constant", "Cart.Full", 2],
        ["field", "Cart.items", 2],
        ["trait", "Priced", 4],
        ["method", "Priced.price", 4],
        ["impl", "Cart", 6],
        ["method", "Cart.price", 6],
        ["function", "total", 9],
        ["function", "hidden", 10],
    ]


def test_imports_resolve_to_files(session):
    assert session.evaluate_json("[row.target for row in imports('app/Main.hs')]") == [
        "src/Shop/Cart.hs",
        "src/Shop.hs",
        None,
    ]


def test_subclasses_follow_declared_bases(session):
    assert find_subclass_names(session, "Priced") == ["Cart"]
