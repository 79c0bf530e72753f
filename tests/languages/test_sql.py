"""SQL: tables, views and routines in several dialects."""

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows

FILES = {
    "schema.sql": """\
CREATE TABLE IF NOT EXISTS shop."orders" (
  id numeric(8, 2) DEFAULT 'CREATE TABLE quoted (a int);',
  key text,
  CONSTRAINT positive CHECK (id > 0)
);
ALTER TABLE shop.orders ADD COLUMN total int, ADD PRIMARY KEY (id); -- // => shop.orders
CREATE OR REPLACE FUNCTION shop.count_orders() RETURNS int AS $$
BEGIN
  RETURN (SELECT count(*) FROM ORDERS); -- // => shop.orders
END;
$$ LANGUAGE plpgsql;
CREATE MATERIALIZED VIEW totals AS
  SELECT shop.count_orders(); -- // => shop.count_orders
SELECT 1;
""",
    "mysql.sql": """\
CREATE TABLE `users` (`name` text COMMENT 'it\\'s', KEY by_name (name), FULLTEXT KEY by_text (name));
DELIMITER $$
CREATE DEFINER=`a`@`b` PROCEDURE purge()
BEGIN
  IF 1 THEN DELETE FROM users; END IF;
END$$
DELIMITER ;
CALL purge();
""",
    "server.sql": """\
CREATE PROC [dbo].[Report] AS
  SELECT 1;
  SELECT 2;
GO
CREATE PACKAGE BODY billing AS
  PROCEDURE charge IS BEGIN NULL; END;
  PROCEDURE refund IS BEGIN NULL; END;
END;
""",
    "all.sql": """\
\\i schema.sql
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


def test_references_match_markers(session):
    assert {name: find_reference_rows(session, name) for name in EXPECTED_ROWS} == EXPECTED_ROWS


def test_outline_lists_definitions(session):
    rows = "outline('schema.sql', depth=9)"
    assert session.evaluate_json(f"[(row.kind, row.qualified_name, row.end_line) for row in {rows}]") == [
        ["struct", "shop.orders", 5],
        ["field", "shop.orders.id", 2],
        ["field", "shop.orders.key", 3],
        ["field", "shop.orders.total", 6],
        ["function", "shop.count_orders", 11],
        ["struct", "totals", 13],
    ]


def test_imports_resolve_to_files(session):
    assert session.evaluate_json("[row.target for row in imports('all.sql')]") == ["schema.sql"]


def test_dialects_have_their_own_quotes_and_delimiters(session):
    rows = "[*outline('mysql.sql', depth=9), *outline('server.sql')]"
    assert session.evaluate_json(f"[(row.qualified_name, row.end_line) for row in {rows}]") == [
        ["users", 1],
        ["users.name", 1],
        ["purge", 6],
        ["dbo.Report", 3],
        ["billing", 8],
        ["billing.charge", 6],
        ["billing.refund", 8],
    ]
