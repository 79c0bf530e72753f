"""`show` prints numbered source and omits only what its documentation lists."""

import io
import re
import tokenize
from pathlib import Path

import pytest

from rlm_tools.worker.symbols import type_inference

ORDERS = '''\
import math


class Order:
    """An order."""

    @staticmethod
    def total(items, coupon):
        """Add up the items.

        The coupon comes last.
        """
        # Start at zero.
        amount = 0
        for item in items:
            if item.is_taxed:
                amount += round_up(
                    item.price * 1.2,
                )
            else:
                amount += item.price  # No tax.
        text = """
        # not a comment
        """
        return amount - coupon

    def cancel(self):
        pass


def round_up(value):
    return math.ceil(value)
'''
FILES = {
    "shop/orders.py": ORDERS,
    "shop/long.py": "class Long:\n"
    + "".join(f"    def method_{i}(self):\n        {'x + ' * 30}1\n" for i in range(80)),
    "tests/test_orders.py": "def round_up(value):\n    return 0\n",
    "deeply/nested/package/limits.py": "LIMIT = 1\nOTHER = 2\n",
    "notes.txt": "first\n\n# third\n",
    "real.py": Path(type_inference.__file__).read_text(encoding="utf-8"),
}


@pytest.fixture(scope="module")
def session(open_module_session):
    return open_module_session(FILES)


def get_line_numbers(reply):
    return [int(number) for number in re.findall(r"(?m)^(\d+) ", reply)]


def test_definition_omits_comments_docstrings_blank_and_closing_lines(session):
    reply = session.run("show('Order.total')")
    assert reply.split("\n")[:4] == [
        "shop/orders.py",
        "7 @staticmethod",
        "8 def total(items, coupon):",
        "14  amount = 0",
    ]
    assert get_line_numbers(reply) == [7, 8, 14, 15, 16, 17, 18, 20, 21, 22, 23, 24, 25]


def test_comments_can_be_kept(session):
    assert {9, 11, 13} <= set(get_line_numbers(session.run("show('Order.total', comments=True)")))


def test_explicit_ranges_omit_only_blank_lines(session):
    assert get_line_numbers(session.run("show('orders.py:9-13,18-19')")) == [9, 11, 12, 13, 18, 19]
    assert get_line_numbers(session.run("show('notes.txt')")) == [1, 3]


def test_focus_keeps_the_signature_the_statement_and_its_conditions(session):
    assert get_line_numbers(session.run("show('Order.total', focus=r'1\\.2')")) == [7, 8, 15, 16, 17, 18]
    assert get_line_numbers(session.run("show('Order.total', focus='No tax')")) == [7, 8, 15, 16, 20, 21]
    assert "Nothing in Order.total matches focus" in session.run("show('Order.total', focus='absent')")


def test_targets_in_one_file_share_a_header(session):
    reply = session.run("show(['shop/orders.py:32', 'Order.cancel', grep('import math', 'shop')[0]])")
    assert reply.count("shop/orders.py") == 1
    assert {1, 27, 28, 31, 32} <= set(get_line_numbers(reply))


def test_source_is_preferred_to_tests_and_the_other_definition_is_named(session):
    reply = session.run("show('round_up')")
    assert get_line_numbers(reply) == [31, 32] and "tests/test_orders.py" in reply


def test_long_class_prints_its_members(session):
    reply = session.run("show('Long')")
    assert "too long to show whole" in reply and "method_79" in reply and "x + x" not in reply


def test_invalid_target_is_reported_and_the_others_print(session):
    reply = session.run("show(['round_upp', 'absent.py:1-2', 'orders.py:90-95', 'Order.cancel'])")
    assert "Did you mean round_up?" in reply and "absent.py" in reply and "has only 32 lines" in reply
    assert get_line_numbers(reply) == [27, 28]
    assert "Did you mean round_up?" in session.run_failing("show('round_upp')")


def test_every_line_with_a_name_token_is_shown(session):
    tokens = tokenize.generate_tokens(io.StringIO(FILES["real.py"]).readline)
    expected = {token.start[0] for token in tokens if token.type == tokenize.NAME}
    shown = session.evaluate_json("[int(line.split()[0]) for line in show('real.py', focus='.').split('\\n')[1:]]")
    assert len(expected) > 100 and expected <= set(shown)


def test_reply_prints_each_line_once(session):
    reply = session.run("rows = grep('amount', 'shop'); print(rows); show('Order.total', focus='1.2'); show('cancel')")
    assert reply.count("amount += round_up(") == 1 and " 17 (shown elsewhere)" in reply
    assert " 21 amount += item.price" in reply and reply.count("shop/orders.py") == 2
    assert session.evaluate_json("[row.line_number for row in rows]") == [14, 17, 21, 25]
    assert session.run("show('cancel'); show('Order.cancel')").endswith("28   pass\n(shown above)")


def test_reply_abbreviates_a_repeated_path_and_helpers_accept_it(session):
    reply = session.run("grep('LIMIT', 'deeply'); show('deeply/nested/package/limits.py:2-2')")
    assert reply.endswith("deeply/nested/package/limits.py:1 LIMIT = 1\n…/limits.py\n2 OTHER = 2")
    assert session.run("read_file('…/limits.py')").startswith("LIMIT = 1")


def test_definition_is_preferred_to_a_nested_file_with_its_name(open_session):
    session = open_session({"app.py": "def main():\n    run()\n", "out/main": b"\1\0\0\0" * 99, "bin/deploy": "make\n"})
    assert session.run("show('main')") == "app.py\n1 def main():\n2  run()"
    assert "1 make" in session.run("show('deploy')")
