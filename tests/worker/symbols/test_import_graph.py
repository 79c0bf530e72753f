"""Import resolution, re-exports and subclass search in a project that mixes many languages."""

import posixpath

import pytest

FILES = {
    # Python
    "src/shop/__init__.py": "from .db.fields import Field as Column\n",
    "src/shop/db/__init__.py": "from .fields import *\n",
    "src/shop/db/fields.py": "class Field:\n    def clean(self): pass\nclass Text(Field): pass\n",
    "src/shop/forms.py": "class Field:\n    def clean(self): pass\nclass Input(Field): pass\n",
    "src/shop/json.py": "import json\nfrom . import forms\n",
    "src/shop/models.py": """\
import shop.forms
from shop import Column, db
from shop.db import (
    Text as Base,
)
class Price(db.Field): pass
class Name(Base):
    def check(self):
        self.clean()
class Key(Column): pass
class Box(shop.forms.Field):
    def check(self, other):
        self.clean()
        other.clean()
def make() -> Column:
    # Build it.
    Column()
""",
    "tests/test_shop.py": """\
import unittest
from os import path as p
def test_a():
    from shop.forms import Field
    class A(Field): pass
def test_b():
    from shop.db import Field
    class B(Field): pass
class Case(unittest.TestCase): pass
class Sub(Case): p.join(", ".join([]))
""",
    # TypeScript
    "web/base.json": '\ufeff{\r\n// "paths": no\r\n"compilerOptions": {"paths": {"@/*": ["./src/*"], /* x */},},\r\n}',
    "web/tsconfig.json": '{"extends": "./base"}',
    "web/src/util.ts": "export function slug() {}\nexport default function main() {}\n",
    "web/src/other.ts": "export function slug() {}\nexport function rest() {}\n",
    "web/src/index.ts": "export { slug as makeSlug } from './util.js';\nexport * from './other';\n",
    "web/src/aliased.ts": "import { slug } from '@/util';\nslug();\n",
    "web/src/barrel.ts": "import { makeSlug } from '.';\nmakeSlug();\n",
    "web/src/same_name.ts": "import { slug, rest } from './index';\nslug();\n",
    "web/src/default.js": "import start from './util';\nstart();\n",
    "web/src/old.cjs": "const { slug: s } = require('./util');\ns();\n",
    "web/src/App.coffee": "import { slug } from '@/util'\n",
    "packages/ui/package.json": '{"name": "@acme/ui", "exports": {".": {"import": "./dist/index.js"}}}',
    "packages/ui/src/index.ts": "export * from './button';\n",
    "packages/ui/src/button.tsx": "export const Button = () => <b/>;\n",
    "web/src/page.tsx": "import { Button } from '@acme/ui';\nimport React from 'react';\nconst p = <Button/>;\n",
    # The others
    "go.mod": "module example.com/app\n",
    "store/a.go": "package store\nfunc Open() {}\n",
    "store/b.go": "package store\nfunc init() { Open() }\n",
    "main.go": 'package main\nimport (\n"os"\ndb "example.com/app/store"\n)\nfunc f() {\ndb.Open()\nos.Open()\n}\n',
    "crate/Cargo.toml": '[package]\nname = "my-crate"\n',
    "crate/src/lib.rs": "mod net;\npub use net::tcp::connect;\n",
    "crate/src/net/mod.rs": "pub mod tcp;\n",
    "crate/src/net/tcp.rs": "pub fn connect() {}\n",
    "crate/src/net/udp.rs": "use super::{tcp::{connect as dial}};\nfn f() { dial() }\n",
    "crate/tests/it.rs": "use my_crate::connect;\n",
    "jvm/a/Base.java": "package com.a;\npublic class Base {}\n",
    "jvm/b/Base.java": "package com.b;\npublic class Base {}\n",
    "jvm/b/Own.java": "package com.b;\nclass Own extends Base {}\n",
    "jvm/b/Far.kt": "package com.b\nimport com.a.Base\nclass Far : Base()\n",
    "jvm/c/Star.java": "package com.c;\nimport com.a.*;\nclass Star { Base b = new Base() {}; }\n",
    "include/lib/api.h": "int api(void);\n",
    "c/main.c": '#include <stdio.h>\n#include <lib/api.h>\n/*\n#include "gone.h"\n*/\n',
    "lib/gem/tool.rb": "module Tool; end\n",
    "lib/gem.rb": "require 'gem/tool'\nrequire 'json'\n",
    "php/src/User.php": "<?php\nnamespace App\\Models;\nclass User {}\n",
    "php/web.php": "<?php\nuse App\\Models\\User as Account;\nclass Admin extends Account {}\n",
    "cs/Util.cs": "namespace Acme.Util;\nclass Tools {}\n",
    "cs/App.cs": "using Acme.Util;\nclass More : Tools {}\n",
}


@pytest.fixture(scope="module")
def session(open_module_session):
    return open_module_session(FILES)


def get_locations(session, call):
    return [f"{posixpath.basename(row['file'])}:{row['line_number']}" for row in session.evaluate_json(call)]


def get_names(session, call):
    return sorted(session.evaluate_json(f"[row.name for row in {call}]"))


@pytest.mark.parametrize("name", ["shop.db.Field", "shop.Column", "db.fields.Field", "src/shop/db/fields.py::Field"])
def test_dotted_name_resolves_through_re_exports(session, name):
    assert get_locations(session, f"find_definition({name!r})") == ["fields.py:1"]


def test_inherited_member_resolves_to_its_base(session):
    assert get_locations(session, "find_definition('Name.clean')") == ["fields.py:2"]
    assert get_locations(session, "find_definition('Box.clean')") == ["forms.py:2"]


def test_subclasses_of_same_named_types_are_distinguished(session):
    assert get_names(session, "find_subclasses('shop.db.Field')") == ["B", "Key", "Name", "Price", "Text"]
    assert get_names(session, "find_subclasses('shop.forms.Field')") == ["A", "Box", "Input"]
    assert "of 2 types with this name" in session.run("find_subclasses('Field')")
    assert get_names(session, "find_subclasses('com.a.Base')") == ["Far", "new"]
    assert get_names(session, "find_subclasses('com.b.Base')") == ["Own"]
    assert get_names(session, "find_subclasses('User')") == ["Admin"]
    assert get_names(session, "find_subclasses('Acme.Util.Tools')") == ["More"]


def test_path_filters_subclass_rows_but_not_intermediate_types(session):
    assert get_names(session, "find_subclasses('shop.db.Field', 'src/shop/models.py')") == ["Key", "Name", "Price"]


def test_external_name_resolves_through_imports(session):
    assert get_names(session, "find_subclasses('unittest.TestCase')") == ["Case", "Sub"]
    assert get_locations(session, "find_references('os.path.join')") == ["test_shop.py:10"]
    assert get_locations(session, "find_references('posixpath.join')") == []
    assert get_locations(session, "importers('react')") == ["page.tsx:2"]


def test_unknown_receiver_gives_a_possible_row(session):
    rows = session.evaluate_json("[(row.line_number, row.certain) for row in find_references('db.Field.clean')]")
    assert rows == [[9, True], [14, False]]
    assert "possible ones: 1 unresolved" in session.run("find_references('db.Field.clean')")


def test_references_follow_an_aliased_re_export(session):
    rows = session.evaluate_json(
        "[(row.line_number, row.kind) for row in find_references('shop.db.Field', 'src/shop/models.py')]"
    )
    assert rows == [[2, "import"], [6, "inherit"], [10, "inherit"], [15, "other"], [17, "call"]]


def test_importers_follow_tsconfig_paths_and_re_exports(session):
    rows = session.evaluate_json("importers('web/src/util.ts')")
    assert [(row["file"], row.get("via")) for row in rows] == [
        ("web/src/aliased.ts", None),
        ("web/src/barrel.ts", "web/src/index.ts"),
        ("web/src/default.js", None),
        ("web/src/index.ts", None),
        ("web/src/old.cjs", None),
    ]
    assert "App.coffee" in session.run("importers('web/src/util.ts')")
    assert get_locations(session, "find_references('util.slug', kind='call')") == [
        "aliased.ts:2",
        "barrel.ts:2",
        "old.cjs:2",
    ]
    assert len(get_locations(session, "find_references('slug', kind='call')")) == 4


def test_importers_follow_workspace_packages(session):
    assert get_locations(session, "importers('packages/ui/src/button.tsx')") == ["index.ts:1", "page.tsx:1"]
    assert get_locations(session, "importers('@acme/ui')") == ["page.tsx:1"]
    assert get_locations(session, "find_references('button.Button')") == ["page.tsx:1", "page.tsx:3"]


def test_default_export_resolves_under_any_name(session):
    assert get_locations(session, "find_references('main', 'web')") == ["default.js:1", "default.js:2"]


def test_go_and_rust_names_are_resolved_by_package_and_module(session):
    assert get_locations(session, "find_references('store.Open')") == ["main.go:7", "b.go:2"]
    assert get_locations(session, "find_definition('my_crate::connect')") == ["tcp.rs:1"]
    assert get_locations(session, "find_references('tcp::connect', kind='call')") == ["udp.rs:2"]


@pytest.mark.parametrize(
    ("file", "targets"),
    [
        ("src/shop/json.py", [None, "src/shop/forms.py"]),
        ("web/src/page.tsx", ["packages/ui/src/index.ts", None]),
        ("main.go", [None, "store"]),
        ("crate/src/lib.rs", ["crate/src/net/mod.rs", "crate/src/net/tcp.rs"]),
        ("jvm/b/Far.kt", ["jvm/a/Base.java"]),
        ("c/main.c", [None, "include/lib/api.h"]),
        ("lib/gem.rb", ["lib/gem/tool.rb", None]),
        ("php/web.php", ["php/src/User.php"]),
        ("cs/App.cs", ["cs/Util.cs"]),
    ],
)
def test_import_has_a_target_only_inside_the_root(session, file, targets):
    assert session.evaluate_json(f"[row.target for row in imports({file!r})]") == targets


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("shop.forms", ["json.py:2", "models.py:1", "test_shop.py:4"]),
        ("forms.py", ["json.py:2", "models.py:1", "test_shop.py:4"]),
        ("example.com/app/store", ["main.go:4"]),
        ("crate/src/net/tcp.rs", ["lib.rs:2", "mod.rs:1", "udp.rs:1", "it.rs:1"]),
        ("jvm/a/Base.java", ["Far.kt:2", "Star.java:2"]),
        ("com.a.Base", ["Far.kt:2", "Star.java:2"]),
        ("lib/api.h", ["main.c:2"]),
        ("gone.h", None),
        ("lib/gem/tool.rb", ["gem.rb:1"]),
        ("php/src/User.php", ["web.php:2"]),
        ("cs/Util.cs", ["App.cs:1"]),
    ],
)
def test_importers_accepts_a_path_or_a_module(session, module, expected):
    if expected:
        assert get_locations(session, f"importers({module!r})") == expected
    else:
        assert "gone.h" in session.run_failing(f"importers({module!r})")


def test_misspelled_module_is_reported(session):
    assert "src/shop/forms.py" in session.run_failing("importers('src/shop/froms.py')")
    assert "No file here is named like 'shop.froms'" in session.run("importers('shop.froms')")


def test_invalid_config_is_reported_and_cycles_terminate(open_session):
    files = {"tsconfig.json": "{oops", "a.ts": "import { x } from '@/b'", "c.ts": "export * from './d'\nx()"}
    session = open_session(files | {"d.ts": "export * from './c'", "e.py": "class A(B): pass\nclass B(A): pass\n"})
    assert "tsconfig.json does not parse" in session.run("imports('a.ts')")
    assert session.evaluate_json("find_definition('c.x')") == session.evaluate_json("find_definition('A.x')") == []
    assert get_names(session, "find_subclasses('A')") == ["B"]
