"""JavaScript: CommonJS, ES modules, JSX, prototypes, object literals, global scripts and Flow."""

import pytest

from tests.support.markers import parse_call_markers
from tests.support.symbol_queries import find_call_rows, find_subclass_names, get_outline

FILES = {
    "commonjs/queue.js": """\
function Queue() { this.store = new Store(); }
Queue.prototype.flush = function () {
  this.store.flush(); // Store.flush
};
Queue.prototype.limit = 10;
function Store() {}
Store.prototype = { flush() {} };
module.exports = Queue;
""",
    "commonjs/priority.js": """\
const util = require("node:util");
const Base = require("./queue");
function PriorityQueue() {}
util.inherits(PriorityQueue, Base);
function DelayQueue() {}
DelayQueue.prototype = Object.create(PriorityQueue.prototype);
Object.assign(DelayQueue.prototype, { drain() {
  this.flush(); // Queue.flush
} });
Base.prototype.flush.call(new Base()); // Queue.flush
new (require("./queue"))().flush(); // Queue.flush
""",
    "commonjs/text.js": """\
function slugify() {}
function padLeft() {}
module.exports = { slugify, pad: padLeft, shorten() {} };
""",
    "commonjs/router.js": """\
var router = exports = module.exports = {};
router.dispatch = function dispatch() {};
router.listen = function () {
  server.once(function onReady() {});
  this.dispatch(); // router.dispatch
};
""",
    "commonjs/main.js": """\
const text = require("./text");
const { pad, shorten: cut } = require("./text");
text.slugify(); // commonjs/text.js:slugify
pad(); // commonjs/text.js:padLeft
cut(); // commonjs/text.js:shorten
async function load() {
  const { slugify } = await import("./text.js");
  slugify(); // commonjs/text.js:slugify
}
require("./router").dispatch(); // router.dispatch
function shadow(slugify) { slugify() }
""",
    "objects/api.js": """\
import { persist } from "./storage";
export const api = {
  persist() {
    persist(); // storage.persist
  },
  reload() {
    this.persist(); // api.persist
  },
};
export default {
  data() { return {} },
  computed: { client() { return new Client() } },
  methods: {
    submit() {
      this.client.transmit(); // Client.transmit
    },
  },
  mounted() {
    this.submit(); // api.js:submit
  },
};
class Client {
  constructor() { this.retries = 0; this.transmit = this.transmit.bind(this) }
  transmit() {}
}
class Radio { transmit() {} }
function useLater() {
  const run = () => radio.transmit(); // Client.transmit? Radio.transmit?
  const radio = new Radio();
  const { transmit } = radio;
  transmit(); // Radio.transmit
}
""",
    "objects/storage.js": "export function persist() {}\nexport class Map { transmit() {} }\n",
    "objects/builtin.js": "new Map().transmit()\n",
    "scripts/banner.js": "function showBanner() {}\nwindow.hideBanner = function () {};\n",
    "scripts/page.js": "showBanner(); // banner.showBanner\nwindow.showBanner(); // banner.showBanner\n",
    "scripts/private.mjs": "function showOnce() {}\n",
    "scripts/other.js": "showOnce();\n",
    "jsx/Card.jsx": "function Card() { return <section /> }\nexport default memo(Card);\nfunction section() {}\n",
    "jsx/App.jsx": 'import Tile from "./Card";\nconst app = <Tile>text</Tile>; // Card.jsx:Card\n',
    "jsx/App.test.jsx": 'describe("App", () => {\n  it.only("renders", () => { const local = 1 });\n});\n',
    "flow/cache.js": """\
// @flow
import typeof Backend from "./backend";
export opaque type Key: string = string;
type Options = {|
  +size: number,
  onEvict?: ?(Key, Array<Key>) => void,
  ...Defaults,
|};
class Cache<+T: Object = any> {
  +listener: T => void;
  evict(key: ?Key): void {}
}
class Pool { evict() {} }
export function clear(cache: ?Cache<>, pool: mixed, done?: Key => void) {
  cache.evict(); // Cache.evict
  (pool: Pool).evict(); // Pool.evict
}
""",
}
EXPECTED_CALLS = parse_call_markers(FILES)


@pytest.mark.parametrize("name", EXPECTED_CALLS)
def test_calls_match_markers(session, name):
    assert find_call_rows(session, name) == EXPECTED_CALLS[name]


@pytest.mark.parametrize("name", ["private.showOnce", "Card.section"])
def test_module_private_function_and_html_tag_have_no_calls(session, name):
    assert find_call_rows(session, name) == []


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (
            "commonjs/queue.js",
            "function Queue, field Queue.store, method Queue.flush, field Queue.limit, function Store, "
            "method Store.flush",
        ),
        (
            "objects/api.js",
            "variable api, method api.persist, method api.reload, method data, method client, method submit, "
            "method mounted, class Client, method Client.constructor, field Client.retries, method Client.transmit, "
            "class Radio, method Radio.transmit, function useLater, function useLater.run",
        ),
        ("scripts/banner.js", "function showBanner, function hideBanner"),
        ("jsx/App.test.jsx", "test App, test App.renders"),
    ],
)
def test_outline_lists_definitions(session, path, expected):
    assert ", ".join(get_outline(session, path)) == expected


def test_prototype_chain_gives_subclasses(session):
    assert find_subclass_names(session, "Queue") == [
        "DelayQueue",
        "PriorityQueue",
    ]


def test_named_function_expression_is_not_unused(session):
    assert session.evaluate_json("[row.name for row in find_unused('commonjs/router.js')]") == ["listen"]


def test_flow_file_parses_without_errors(session):
    reply = session.run("outline('flow/cache.js')")
    assert "clear" in reply
    assert "pars" not in reply
