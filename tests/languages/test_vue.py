import pytest

from rlm_tools.parser.extraction import extract_parse_result
from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_locations, find_reference_rows

FILES = {
    "src/money.ts": "export function formatPrice(cents: number) {}\nexport class Order { total() {} }\n",
    "src/other.ts": "export function formatPrice() {}\nexport class Bill { total() {} }\n",
    "src/Cart.vue": """\
<template>
  <cart-row v-for="(order, index) of orders" :key="order.total()" /> // => Order.total CartRow.CartRow
  <p v-if="a &amp;&amp; b > 1" v-focus>{{ formatPrice(1) }} é</p> // => money.formatPrice Cart.vFocus
  <Row #default="{ formatPrice }" :a="formatPrice"> // => money.formatPrice CartRow.CartRow
    <br>{{ formatPrice(2) }}
  </Row>
  <button @[eventName].stop="submit" :event-name /> // => Cart.submit Cart.eventName
  <!-- {{ formatPrice(3) }} <BaseButton /> -->
  <code v-pre>{{ formatPrice(4) }}</code> formatPrice
  <input ref="field" :event-name> // => Cart.field Cart.eventName
  <lazy-base-button /> // => Button.Button
</template>

<script setup lang="ts">
import { formatPrice, type Order } from "./money"
import Row from "./components/CartRow/index.vue"
const orders = ref<Order[]>([])
const field = ref()
const eventName = "click"
const color = "red"
const vFocus = { mounted() {} }
function submit() {}
function unusedInSetup() {}
</script>
<style>p { color: v-bind(color) } // => Cart.color
</style>
<docs><BaseButton /><script>formatPrice(5)</script></docs>
""",
    "src/Login.vue": """\
<template>
  <form @submit.prevent="signIn" :title="heading"> // => Login.signIn Login.heading
    <basket @click="count++; reset()" /> // => Cart.Cart Login.reset
    {{ price | formatPrice }} // => money.formatPrice:unresolved
    <BaseButton /><button :a="order" /><el-input v-model="page" /> // => Button.Button Login.order Login.page
  </form>
</template>
<script>
import Cart from "./Cart"
export default defineComponent({
  components: { basket: Cart }, // => Cart.Cart
  setup() {
    function reset() {}
    return { reset } // => Login.reset
  },
  props: { order: Object }, computed: { heading() {}, page: { get() {}, set(value) {} } },
  methods: {
    signIn() { return new Button() },
    unusedMethod() { this.signIn() }, // => Login.signIn
  },
})
</script>
""",
    "src/Pug.vue": """\
<template lang="pug">
a(@click="openMenu")
</template>
<script>export default { methods: { openMenu() {} } }</script>
""",
    "src/views/Cart.vue": '<script setup>\nimport Cart from "../Login.vue"\n</script>\n<template><Cart/></template>\n',
    "src/components/CartRow/index.vue": "<template><tr /></template>\n",
    "src/components/base/Button.vue": "<template><button /></template>\n",
    "Slashes.vue": """\
<template>
// {{ first() }}
/* <b :a='second' /> */
</template>
<script>
// third
fourth()
</script>
""",
    "src/setup.ts": """\
document.onmouseup = function () {}
declare module "vue" { interface GlobalComponents {} }
vi.mock("client", () => ({ Client: class { connect() {} } }))
""",
    "src/components/price-tag.vue": "<template><b /></template>\n",
}
EXPECTED_ROWS = parse_reference_markers(FILES)
COMPONENT_NAMES = {"Cart.Cart": "src/Cart.vue:Cart", "CartRow.CartRow": "src/components/CartRow/index.vue:CartRow"}


def test_file_defines_component(session):
    assert find_locations(session, "find_definition('PriceTag')") == ["price-tag.vue:1"]
    assert find_locations(session, "find_definition('CartRow')") == ["index.vue:1"]
    assert find_locations(session, "find_definition('signIn')") == ["Login.vue:18"]


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_references_match_markers(session, name):
    assert find_reference_rows(session, COMPONENT_NAMES.get(name, name)) == EXPECTED_ROWS[name]


def test_importers_include_auto_imports(session):
    rows = session.evaluate_json("[(r.file, r.line_number, r.via) for r in importers('components/base/Button.vue')]")
    assert rows == [["src/Cart.vue", 11, "no import"], ["src/Login.vue", 5, "no import"]]
    assert find_locations(session, "importers('src/Cart.vue')") == ["Login.vue:9"]
    assert find_locations(session, "imports('src/Login.vue')") == ["Login.vue:9"]


def test_template_uses_count_for_find_unused(session):
    names = session.evaluate_json("[row.name for row in find_unused() if row.file.endswith(('.vue', 'setup.ts'))]")
    assert names == ["unusedInSetup", "unusedMethod"]


def test_show_keeps_markup_that_resembles_a_comment(session):
    output = session.evaluate_json("str(show('Slashes.vue'))")
    assert [word for word in ("first", "second", "third", "fourth") if word in output] == ["first", "second", "fourth"]


def test_render_function_with_reserved_attribute_names_parses():
    text = '<script>export default { render: () => <label class={style} for="name" /> }</script>'
    assert extract_parse_result("Label.vue", text).error_lines == []


def test_template_calls_are_in_the_call_graph(session):
    assert session.evaluate_json("[row.qualified_name for row in find_callers('Cart.submit')]") == ["Cart"]


def test_truncated_file_is_extracted():
    text = FILES["src/Cart.vue"]
    for length in range(0, len(text), 13):
        assert extract_parse_result("Cart.vue", text[:length]).definitions[0].name == "Cart"
