import pytest

from rlm_tools.parser.extraction import extract_parse_result
from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_locations, find_reference_rows

FILES = {
    "lib.ts": """\
export const cart = writable([])
export function tooltip() {}
export function format() {}
export class Order { total() {} }
export class Bill { total() {} }
export async function load(): Promise<Order> {}
""",
    "Row.svelte": "<td />\n",
    "Page.svelte": """\
<script lang="ts" generics="T extends Array<string>">
  import { cart, format, load, tooltip, type Order } from "./lib"
  import Line from "./Row.svelte"
  let orders: Order[] = $state([])
  let value = ""
  $: size = $cart.length // => lib.cart
  function unusedHandler() {}
</script>

<p title="It's {format("}")}" use:tooltip={{ size }}>Don't</p> // => lib.format lib.tooltip Page.size
{#each orders as order, index (order.total())} // => Order.total
  {@const format = order}
  <Line {...$cart} on:click={() => format.total() > 1} /> // => Row.Row lib.cart Order.total
{:else}
  <input bind:value class:size> // => Page.value Page.size
{/each}
{#if /[{]/.test(`${value}}`)}a{:else if format()}b{/if} // => Page.value lib.format
{#await load() then result}{result.total()}{/await} // => Order.total
{#snippet cell({ format }: Props)}
  {format()}
{/snippet}
{@render cell(format)} // => Page.cell lib.format
<Line let:item={{ format }}>{format} // => Row.Row
  {#snippet header()}{/snippet}
</Line>
<!-- {format()} -->
<style>p { format: 1 }</style>
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_references_match_markers(session, name):
    assert find_reference_rows(session, name) == EXPECTED_ROWS[name]


def test_component_has_definition_and_importers(session):
    assert find_locations(session, "find_definition('Row')") == ["Row.svelte:1"]
    assert find_locations(session, "importers('Row.svelte')") == ["Page.svelte:3"]


def test_snippet_passed_to_component_is_used(session):
    assert find_locations(session, "find_unused('Page.svelte')") == ["Page.svelte:7"]


def test_blocks_parse_and_snippet_spans_its_body():
    result = extract_parse_result("Page.svelte", FILES["Page.svelte"])
    assert result.error_lines == []
    assert [(item.line_number, item.end_line) for item in result.definitions if item.name == "cell"] == [(19, 21)]


def test_truncated_file_is_extracted():
    text = FILES["Page.svelte"]
    for length in range(0, len(text), 13):
        assert extract_parse_result("Page.svelte", text[:length]).definitions[0].name == "Page"
