"""Source that a grammar parses wrongly without a mask, and constructs that several languages share."""

import re

import pytest

FILES = {
    "c_macros/a.c": (
        "GENERATE(static UNUSED, tree_,\n    compare)\n\nvoid\nafter_macro(int a) {\n\tstep();\n}\n\n"
        "EXPORT ALLOCATOR\nvoid NOTHROW *\nSIZE(2)\ndecorated(int a) {\n\tstep();\n}\n\n"
        "#define TWICE(a) do { \\\n\t/* twice */ \\\n\tint local; \\\n} while (0)\n\n"
        "typedef enum {\n\tON\n} state;\n"
    ),
    "c_macros/format.h": "void printflike(1, 2) say(const char *, ...);\ntypedef void (*done) (int);\n",
    "src/util.ts": "export function pad(text: string) {}\n",
    "out/util.js": "export function pad(text) {}\n",
    "out/util.d.ts": "export declare function pad(text: string): void;\n",
    "old/util.js": (
        "exports.gone = void 0;\nexports.first = exports.second = 1;\nmodule.exports = function trim() {};\n"
    ),
    "rebinding.py": "class Client:\n    def fetch(self): pass\nfetch = Client().fetch\n",
    "macros.rs": "fn a() { poll(1); ready!(poll(2)); }\ncfg_net! {\n    fn b() { ready!(poll(3)); }\n}\n",
    "expression.js": "app.put = app.set = function set(key) {};\napp.set(1);\n",
    "condition.swift": "class T {\n func b() {\n  if let r = try? x.y {\n   z()\n  }\n }\n func c() {}\n}\n",
    "signatures.ts": (
        "export interface I {\n    <T extends A<B>>(fn: T): T\n    // named\n    <T>(name: string, fn: T): T\n\n"
        "    bound: A & B\n}\n\nfunction after(): I {\n    const a = 1\n}\n"
    ),
    "bases/A.java": "class A { A() {} static class B extends A {} }",
    "bases/a.cs": "class A {} class T { void A() {} class B : A {} }",
    "bases/a.swift": "protocol A {}\nclass Z {}\ntypealias M = A & Z\nclass B: M {}\n",
    "bases/a.kt": "package kotlin_bases\nopen class A\ntypealias M = A\nclass B : M()\n",
    "bases/a.cc": "class A {};\nusing M = A;\nclass B : public M {};\n",
    "bases/a.ts": "export interface A {}\ntype M = A & {};\ntype U = A | null;\nclass B implements M {}\n",
    "bases/a.rb": "class B\n module H\n end\n include H\nend\nclass C\n module H\n end\n include H\nend\n",
    "patterns/a.rs": "fn run() { step(); }",
    "patterns/a.c": "void run() { step(); }",
    "patterns/a.java": "class run { int a; }",
}


def get_outline_names(session, path):
    return session.evaluate_json(f"[row.qualified_name for row in outline({path!r})]")


def test_c_functions_are_found_among_macros(session):
    enclosing = session.evaluate_json("[row.enclosing for row in find_references('step', 'c_macros')]")
    assert enclosing == ["after_macro", "decorated"]
    ranges = session.evaluate_json(
        "[(row.line_number, row.end_line) for name in ('decorated', 'TWICE', 'local', 'state')"
        " for row in find_definition(name)]"
    )
    assert ranges == [[12, 14], [16, 19], [23, 23]]


def test_c_format_attribute_macro_is_not_the_function_name(session):
    assert get_outline_names(session, "c_macros/format.h") == ["say", "done"]


def test_typescript_source_is_preferred_to_its_compiled_duplicates(session):
    assert session.run("read_symbol('pad')").startswith("src/util.ts:1-1")
    assert "2 compiled duplicates" in session.run("find_definition('pad')")


def test_javascript_exports_are_definitions_unless_void(session):
    assert get_outline_names(session, "old/util.js") == ["first", "second", "trim"]


def test_javascript_function_expression_name_is_not_a_call(session):
    assert session.evaluate_json("[row.line_number for row in find_references('set', 'expression.js')]") == [2]
    assert get_outline_names(session, "expression.js") == ["app.put", "app.set"]


def test_typescript_call_signatures_without_semicolons_parse(session):
    assert get_outline_names(session, "signatures.ts") == ["I", "I.bound", "after"]
    assert "does not parse" not in session.run("outline('signatures.ts')")


def test_python_definition_is_preferred_to_a_rebinding(session):
    reply = session.run("read_symbol('fetch')")
    assert re.search(r"(?s)rebinding.py:2-2\n    def fetch.*bound again at rebinding.py:3", reply)


def test_swift_condition_with_try_parses(session):
    assert get_outline_names(session, "condition.swift") == ["T", "T.b", "T.c"]


def test_rust_pattern_matches_macro_arguments(session):
    def get_captures(pattern):
        return session.evaluate_json(f"[row.captures['X'] for row in find_pattern({pattern!r}, 'rust', 'macros.rs')]")

    assert get_captures("poll($X)") == ["1", "2", "3"]
    assert get_captures("ready!(poll($X))") == ["2", "3"]
    assert get_captures("ready($X)") == []


@pytest.mark.parametrize("path", [path for path in FILES if path.startswith("bases/")])
def test_base_type_resolves_through_aliases_and_scopes(session, path):
    base = "B::H" if path.endswith(".rb") else "A"
    rows = session.evaluate_json(f"[(row.file, row.name) for row in find_subclasses('{path}:{base}')]")
    assert rows == [[path, "B"]]


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("patterns/a.rs", "fn $N() { $$$ }"),
        ("patterns/a.c", "void $N() { $$$ }"),
        ("patterns/a.java", "class $N { $$$ }"),
    ],
)
def test_pattern_may_be_a_whole_definition(session, path, pattern):
    assert session.evaluate_json(f"[row.captures['N'] for row in find_pattern({pattern!r}, path={path!r})]") == ["run"]
