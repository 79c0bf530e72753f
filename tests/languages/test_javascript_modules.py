"""Module resolution for JavaScript and TypeScript, including the aliases of bundlers."""

import json

import pytest

from tests.support.symbol_queries import find_call_rows

CONFIGURATION = {
    ".gitignore": "node_modules\n",
    "app/package.json": json.dumps({"imports": {"#db": {"node": "./src/db.js"}}, "dependencies": {"left-pad": "1"}}),
    "app/tsconfig.json": '{"extends": "@acme/config/base", /* comment */ "compilerOptions": {"baseUrl": "src",}}',
    "config/package.json": '{"name": "@acme/config"}',
    "config/base.json": '{"compilerOptions": {"paths": {"~/*": ["*"]}}}',
    "ui/package.json": json.dumps({"name": "ui", "exports": {".": "./dist/main.js", "./icons/*": "./svg/*.js"}}),
    "kit/package.json": "{}",
    "kit/svelte.config.js": "export default { kit: { alias: { '$stores/*': 'src/state/*' } } }",
    "vite/package.json": "{}",
    "vite/vite.config.ts": r"""
const source = fileURLToPath(new URL("./src", import.meta.url))
export default defineConfig({ resolve: { alias: [
  // { find: "@", replacement: "old" },
  { find: /^@\//, replacement: source + "/" },
  { find: "settings", replacement: `${__dirname}/src/config.js` },
] } })
""",
    "pack/package.json": "{}",
    "pack/build/webpack.base.js": """
const alias = { Parts: path.resolve(__dirname, "..", "client", "parts"), store$: path.join(__dirname, "../client/db") }
module.exports = { resolve: { alias: alias } }
""",
}
IMPORTS = [
    ("app/src/compiled_name.ts", "./db.js", "app/src/db.ts"),
    ("app/src/directory.ts", "./views", "app/src/views/index.tsx"),
    ("app/src/component.ts", "./Cart.vue?raw", "app/src/Cart.vue"),
    ("app/src/no_extension.ts", "./Row", "app/src/Row.svelte"),
    ("app/src/subpath_import.ts", "#db", "app/src/db.ts"),
    ("app/src/inherited_paths.ts", "~/views/Page.astro", "app/src/views/Page.astro"),
    ("app/src/base_url.ts", "views", "app/src/views/index.tsx"),
    ("app/src/workspace.ts", "ui", "ui/src/main.ts"),
    ("app/src/workspace_pattern.ts", "ui/icons/star", "ui/svg/star.js"),
    ("kit/src/library.ts", "$lib", "kit/src/lib/index.ts"),
    ("kit/src/alias.ts", "$stores/user", "kit/src/state/user.ts"),
    ("vite/src/regex.js", "@/util/date", "vite/src/util/date.js"),
    ("vite/src/exact.js", "settings", "vite/src/config.js"),
    ("pack/client/prefix.js", "Parts/menu", "pack/client/parts/menu.js"),
    ("pack/client/exact.js", "store", "pack/client/db.js"),
]
FILES = {
    **CONFIGURATION,
    **{path: f'import "{module}";\n' for path, module, _ in IMPORTS},
    **{target: "\n" for _, _, target in IMPORTS},
    "app/src/pad.ts": "export function pad() {}\n",
    "app/src/dependency.ts": 'import { pad } from "left-pad";\npad();\n',
    "app/src/builtin.ts": 'import { pad } from "util";\npad();\n',
    "app/src/unknown_alias.ts": 'import { pad } from "@unknown/pad";\npad();\n',
    "app/node_modules/left-pad/package.json": '{"main": "lib/entry.js"}',
    "app/node_modules/left-pad/lib/entry.js": "exports.pad = function () {};\n",
}


@pytest.mark.parametrize(("path", "module", "target"), IMPORTS)
def test_import_resolves_in_both_directions(session, path, module, target):
    assert session.evaluate_json(f"[row.target for row in imports({path!r})]") == [target]
    assert path in session.evaluate_json(f"[row.file for row in importers({target!r})]")


def test_only_an_unresolved_alias_gives_a_possible_call(session):
    assert find_call_rows(session, "app/src/pad.ts:pad") == [["app/src/unknown_alias.ts", 2, False]]


def test_ignored_reaches_an_installed_package(session):
    rows = "find_references('app/node_modules/left-pad/lib/entry.js:pad', kind='call', ignored=True)"
    assert session.evaluate_json(f"[row.file for row in {rows} if row.certain]") == ["app/src/dependency.ts"]
