"""One small project in every language, each with a Circle that is a Shape and calls `helper`."""

import pytest

FILES = {
    "py/shapes.py": """\
class Shape: pass
def helper(): pass
class Circle(Shape):
    @property
    def area(self):
        return helper()  # helper
""",
    "js/shapes.js": """\
class Shape {}
const helper = () => 1;
export class Circle extends Shape {
  area() {
    return helper(); // helper
  }
}
""",
    "ts/shapes.ts": """\
interface Shape { size: number }
function helper<T>(): number { return 1 }
export class Circle<T> implements Shape {
  constructor(public size: number) {}
  area(): number {
    return helper<T>(); // helper
  }
}
""",
    "tsx/shapes.tsx": """\
abstract class Shape {}
function helper() { return <p>helper</p> }
class Circle extends Shape {
  area = () => {
    return <b>{helper()}</b>;
  }
}
""",
    "go/shapes.go": """\
package shapes
type Shape interface { area() int }
func helper() int { return 1 }
type Circle[T any] struct{ r int }
func (c *Circle[T]) area() int {
	return helper() // helper
}
""",
    "rust/lib.rs": """\
pub trait Shape { fn size(&self) {} }
fn helper() -> i32 { 1 }
pub struct Circle<T>(T);
impl<T> Shape for Circle<T> {}
impl<T> Circle<T> {
    #[inline]
    pub fn area(&self) -> i32 {
        helper() // helper
    }
}
""",
    "java/Circle.java": """\
package org.java;
interface Shape { static int helper() { return 1; } }
public class Circle implements Shape {
    public Circle() {}
    public int area() {
        return Shape.helper(); // helper
    }
}
""",
    "kotlin/Shapes.kt": """\
package org.kotlin
open class Shape
fun helper() = 1
@Keep
data class Circle(val r: Int) : Shape()
fun Circle.area(): Int {
    return helper() // helper
}
""",
    "swift/Shapes.swift": """\
protocol Shape {}
func helper() -> Int { 1 }
struct Circle: Shape {}
extension Circle {
    func area() -> Int {
        return helper() // helper
    }
}
""",
    "cpp/shapes.cpp": """\
namespace geo {
class Shape {};
int helper() { return 1; }
class GEO_API Circle : public Shape { public: int area() const; };
int Circle::area() const {
  return helper(); // helper
}
}
""",
    "csharp/Shapes.cs": """\
namespace Geo {
  interface Shape { static int helper() => 1; }
  public class Circle : Shape {
    public int area() {
      return Shape.helper(); // helper
    }
  }
}
""",
    "ruby/shapes.rb": """\
module Geo
  class Shape
    def helper(x) = 1
  end
  class Circle < Shape
    def area
      helper 1 # helper
    end
  end
end
""",
    "php/Shapes.php": """\
<?php
namespace Geo;
interface Shape {}
function helper() { return 1; }
class Circle implements Shape {
    public function area() {
        return helper(); // helper
    }
}
""",
}
PATTERNS = {"java": "Shape.helper()", "csharp": "Shape.helper()", "ruby": "helper $X", "ts": "helper<$T>()"}
PHP_PAGE = """\
<p>It's a helper()</p>
<?php function xml() { return '<?xml version="1.0" ?>'; } ?>
<b>helper "<?= helper() ?></b>
<?php function last() {}
"""
C_SOURCE = """\
#include "shapes.h"
#define TWICE(x) (2 * (x))
typedef struct circle { int r; } circle_t;
static struct config { int verbose; } config;
GEO_API int helper(void);
static int __init
area(struct circle *c)
{
	/* helper() */
	puts("helper()");
#ifdef FAST
	if (c) {
#else
	if (!c) {
#endif
		return helper();
	}
	return 0;
}
int helper(void) { return 1; }
"""


@pytest.fixture(scope="module")
def session(open_module_session):
    readme = "# Title\n\n## Set up\n\ntext\n```sh\n# no heading\n```\n### v1.2\n\nUse\n---\n"
    return open_module_session(FILES | {"c/shapes.c": C_SOURCE, "README.md": readme, "page.php": PHP_PAGE})


def find_last_line(file, text):
    lines = FILES[file].split("\n")
    return max(number for number, line in enumerate(lines, 1) if text in line)


@pytest.mark.parametrize("file", FILES)
def test_method_is_found_and_read_by_qualified_name(session, file):
    (row,) = session.evaluate_json(f"find_definition('Circle.area', {file!r})")
    assert (row["kind"], row["line_number"]) == ("method", find_last_line(file, "area"))
    assert row in session.evaluate_json(f"outline({file!r})")
    header, *source = session.run(f"read_symbol('Circle::area', {file!r})").split("\n")
    start, end = map(int, header.removeprefix(file + ":").split("-"))
    assert source == FILES[file].split("\n")[start - 1 : end]
    assert start <= row["line_number"] < find_last_line(file, "helper") <= end


@pytest.mark.parametrize("file", FILES)
def test_references_exclude_definitions_and_comments(session, file):
    (row,) = session.evaluate_json(f"find_references('helper', {file!r})")
    assert (row["kind"], row["line_number"]) == ("call", find_last_line(file, "helper"))
    assert row["enclosing"].endswith("Circle.area")


@pytest.mark.parametrize("file", FILES)
def test_subclasses_come_from_the_same_language(session, file):
    assert session.evaluate_json(f"[(row.file, row.name) for row in find_subclasses('{file}:Shape')]") == [
        [file, "Circle"]
    ]


@pytest.mark.parametrize("file", FILES)
def test_pattern_matches_the_call(session, file):
    language = file.partition("/")[0]
    rows = session.evaluate_json(f"find_pattern({PATTERNS.get(language, 'helper($$$)')!r}, {language!r}, {file!r})")
    assert [row["line_number"] for row in rows] == [find_last_line(file, "helper")]


def test_c_parses_despite_macros_and_conditionals(session):
    assert session.evaluate_json("[(row.qualified_name, row.kind) for row in outline('c/shapes.c')]") == [
        ["TWICE", "macro"],
        ["circle_t", "type"],
        ["circle", "struct"],
        ["circle.r", "field"],
        ["config", "variable"],
        ["config", "struct"],
        ["config.verbose", "field"],
        ["helper", "declaration"],
        ["area", "function"],
        ["helper", "function"],
    ]
    assert session.evaluate_json("[(row.line_number, row.enclosing) for row in find_references('helper', 'c')]") == [
        [16, "area"]
    ]
    assert session.run("read_symbol('helper', 'c')") == "c/shapes.c:20-20\nint helper(void) { return 1; }"
    assert session.evaluate_json("[row.line_number for row in find_pattern('puts($S)', 'c')]") == [10]


def test_markup_around_php_is_not_code(session):
    assert session.evaluate_json("[row.line_number for row in find_references('helper', 'page.php')]") == [3]
    assert session.evaluate_json("[row.name for row in outline('page.php')]") == ["xml", "last"]


def test_markdown_headings_span_their_sections(session):
    assert session.run("outline('README.md')").split("\n")[1:] == [
        "1-12 # Title",
        " 3-10 ## Set up",
        "  9-10 ### v1.2",
        " 11-12 ## Use",
    ]
    assert session.run("read_symbol('v1.2')") == "README.md:9-10\n### v1.2"
    assert session.run("read_symbol('Title.Set up')").startswith("README.md:3-10\n## Set up\n")


def test_constructor_does_not_make_its_class_ambiguous(session):
    assert session.run("read_symbol('Circle', 'java')").startswith("java/Circle.java:3-8\n")
    assert session.run("read_symbol('Circle.Circle', 'java')") == "java/Circle.java:4-4\n    public Circle() {}"
    assert session.evaluate_json("find_definition('Circle.size', 'ts')")[0]["kind"] == "field"
