"""Scala 2 and 3: declarations, imports, inheritance and receiver types."""

import pytest

from tests.support.markers import parse_call_markers
from tests.support.symbol_queries import find_call_rows, get_outline

FILES = {
    "app/io/model.scala": """\
package app.io
trait Resource { def close(): Unit }
case class File(path: String, owner: Socket) extends Resource with Serializable {
  def close(): Unit = ()
  def size: Int = 0
  def merge(other: File)(label: String): Socket = owner
  def +(other: File): File = this
}
object File {
  def open(): File = ???
}
class Socket(port: Int) { def close(): Unit = () }
object Connect { def apply(port: Int): Socket = new Socket(port) }
object Syntax {
  implicit class Quoting(text: String) { def quoted: String = text }
  type Handle = File
}
""",
    "app/io/package.scala": "package app\npackage object io { def connect(): Socket = ??? }\n",
    "app/modern.scala": """\
package app
import app.io.{File, Resource}
enum Shape:
  case Point, Line
  case Circle(radius: Int)
extension (file: File) def archive(): Unit = ()
given empty: Resource with
  def close(): Unit = ()
""",
    "app/usage/Usage.scala": """\
package app
package usage
import io.{File => Document, _}
import Syntax._
class Usage(file: Document, resource: Resource, files: List[Document], handle: Handle, legacy: Legacy) {
  import Document.open
  val socket = new Socket(1)
  def run(value: Any): Unit = {
    file.close(); // File.close
    file.owner.close(); // Socket.close
    socket.close(); // Socket.close
    handle.close(); // File.close
    resource.close(); // File.close?
    file.size; // File.size
    open().close(); // File.close File.open
    connect().close(); // Socket.close
    Connect(1).close(); // Socket.close Connect.apply
    Document("", socket).close(); // File.close
    file.merge(file)("").close(); // Socket.close File.merge
    file merge file; // File.merge
    (file + file).close(); // File.close
    files.foreach(_.close()); // File.close
    files.foreach { item => item.close() }; // File.close
    for (item <- files) item.close(); // File.close
    value match { case item: Socket => item.close() }; // Socket.close
    value.asInstanceOf[Socket].close(); // Socket.close
    s"${file.size}"; // File.size
    file.archive(); // File.archive
    "text".quoted; // Quoting.quoted?
    legacy.getSocket.close(); // Socket.close Legacy.getSocket
    new Resource { def close(): Unit = () }
  }
}
trait Closing { self: Socket =>
  def stop(): Unit = close(); // Socket.close
}
""",
    "app/Legacy.java": "package app;\npublic class Legacy { public app.io.Socket getSocket() { return null; } }\n",
}
EXPECTED_CALLS = parse_call_markers(FILES)


@pytest.mark.parametrize("name", EXPECTED_CALLS)
def test_calls_match_markers(session, name):
    assert find_call_rows(session, name) == EXPECTED_CALLS[name]


def test_outline_lists_declarations(session):
    assert ", ".join(get_outline(session, "app/io/model.scala")) == (
        "trait Resource, method Resource.close, class File, field File.path, field File.owner, method File.close, "
        "method File.size, method File.merge, method File.+, object File, method File.open, class Socket, "
        "method Socket.close, object Connect, method Connect.apply, object Syntax, class Syntax.Quoting, "
        "method Syntax.Quoting.quoted, type Syntax.Handle"
    )
    assert ", ".join(get_outline(session, "app/modern.scala")) == (
        "enum Shape, constant Shape.Point, constant Shape.Line, class Shape.Circle, field Shape.Circle.radius, "
        "method File.archive, object empty, method empty.close"
    )


def test_subclasses_include_givens_and_anonymous_classes(session):
    rows = session.evaluate_json("sorted([row.file, row.line_number] for row in find_subclasses('Resource'))")
    assert rows == [["app/io/model.scala", 3], ["app/modern.scala", 7], ["app/usage/Usage.scala", 31]]


def test_importers_follow_relative_imports(session):
    paths = session.evaluate_json("sorted({row.file for row in importers('app/io/model.scala')})")
    assert paths == ["app/Legacy.java", "app/io/package.scala", "app/modern.scala", "app/usage/Usage.scala"]
