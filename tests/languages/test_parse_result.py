import random

import pytest

from rlm_tools.languages.expressions import ExpressionId, Name
from rlm_tools.languages.packed_list import pack_list
from rlm_tools.languages.parse_result import ExpressionTable, Reference, ReferenceKind, ReferenceTable

ITEM_COUNTS = [0, 1, 15, 16, 300, 66_000]  # A MessagePack array has a header of 1, 3 or 5 bytes.


@pytest.mark.parametrize("item_count", ITEM_COUNTS)
def test_expression_table_decodes_each_item(item_count):
    expressions = [Name(f"name{index}", index) for index in range(item_count)]
    table = ExpressionTable(pack_list(expressions))
    assert [table[index] for index in range(item_count)] == expressions


@pytest.mark.parametrize("item_count", ITEM_COUNTS[:-1])
def test_reference_table_equals_a_dict(item_count):
    rng = random.Random(item_count)
    names = ["".join(rng.choices("aé_\0𝒳", k=rng.choice([0, 1, 2, 3, 40]))) for _ in range(2 * item_count)]
    groups = {
        name: [Reference(line_number, ReferenceKind.CALL, -1, ExpressionId(0), name)]
        for line_number, name in enumerate(names[:item_count])
    }
    table = ReferenceTable.from_groups(groups)
    assert table.list_names() == list(groups)
    assert table.decode_groups() == groups
    for name in [*names, "absent", "\udcff"]:
        assert table.decode_group(name) == groups.get(name, [])
