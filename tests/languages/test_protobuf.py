"""Protocol Buffers: packages, nested types and precedence over generated code."""

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows

FILES = {
    "proto/shop/order.proto": """\
syntax = "proto3";
package shop.v1;
/* message Commented {} */
message Order {
  enum State { OPEN = 0; }
  map<string, Item> items = 1 [(rules) = { min: 1 }]; // => v1.Item
  oneof payment { string card = 2; }
  State state = 3; // => Order.State
}
message Item { reserved 1; }
""",
    "proto/shop/api.proto": """\
package shop.api;
import "shop/order.proto";
import "google/protobuf/empty.proto";
message Item {}
service Shop {
  rpc Get(Item) returns (stream v1.Order) { // => v1.Order api.Item
    option (http) = { get: "/{id}" };
  }
  rpc Set(.shop.v1.Order.State) returns (google.protobuf.Empty); // => v1.Order Order.State
}
""",
    "api/order.pb.go": """\
package api
type Order struct{}
""",
    "api/order_pb2.pyi": """\
class Order: ...
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


def test_references_match_markers(session):
    assert {name: find_reference_rows(session, name) for name in EXPECTED_ROWS} == EXPECTED_ROWS


def test_outline_lists_definitions(session):
    rows = "outline('proto/shop/order.proto', depth=9)"
    assert session.evaluate_json(f"[(row.kind, row.qualified_name, row.end_line) for row in {rows}]") == [
        ["struct", "Order", 9],
        ["enum", "Order.State", 5],
        ["constant", "Order.State.OPEN", 5],
        ["field", "Order.items", 6],
        ["field", "Order.payment", 7],
        ["field", "Order.card", 7],
        ["field", "Order.state", 8],
        ["struct", "Item", 10],
    ]


def test_imports_resolve_to_files(session):
    assert session.evaluate_json("[row.target for row in imports('proto/shop/api.proto')]") == [
        "proto/shop/order.proto",
        None,
    ]


def test_schema_precedes_generated_code(session):
    assert session.evaluate_json("[row.file for row in find_definition('Order')]")[0] == "proto/shop/order.proto"
    assert "class Order" not in session.evaluate_json("str(show('Order'))")
