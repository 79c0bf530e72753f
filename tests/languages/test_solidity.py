"""Solidity: inheritance, modifiers, libraries and declared types."""

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows, find_subclass_names

FILES = {
    "src/Token.sol": """\
library Math { function half(uint a) internal returns (uint) {} }
contract Token {
    event Paid(address to);
    modifier guarded() { _; }
    constructor() {}
    function pay() public guarded { emit Paid(msg.sender); } // => Token.guarded Token.Paid
}
""",
    "src/Vault.sol": """\
import {Token as Coin, Math} from "./Token.sol";
import "@lib/Missing.sol";
contract Other { function pay() public {} }
contract Vault is Coin {
    using Math for uint;
    mapping(address => Coin[]) coins;
    function run(Other other, uint amount) external {
        pay(); // => Token.pay
        coins[msg.sender][0].pay{value: 1}(); // => Token.pay
        amount + Coin(msg.sender).pay(); // => Token.pay
        other.pay();
        amount.half(); // => Math.half:unresolved
        amount.twice(); // => Vault.twice:unresolved
        new Coin(); // => Token.constructor
    }
}
function twice(uint amount) returns (uint) {}
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


def test_references_match_markers(session):
    assert {name: find_reference_rows(session, name) for name in EXPECTED_ROWS} == EXPECTED_ROWS


def test_outline_lists_definitions(session):
    rows = "outline('src/Token.sol', depth=9)"
    assert session.evaluate_json(f"[(row.kind, row.qualified_name, row.end_line) for row in {rows}]") == [
        ["object", "Math", 1],
        ["method", "Math.half", 1],
        ["class", "Token", 7],
        ["type", "Token.Paid", 3],
        ["method", "Token.guarded", 4],
        ["method", "Token.constructor", 5],
        ["method", "Token.pay", 6],
    ]


def test_imports_resolve_to_files(session):
    assert session.evaluate_json("[row.target for row in imports('src/Vault.sol')]") == ["src/Token.sol", None]


def test_subclasses_follow_declared_bases(session):
    assert find_subclass_names(session, "Token") == ["Vault"]
