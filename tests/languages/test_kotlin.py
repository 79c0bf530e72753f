"""Kotlin: declarations, extensions, implicit receivers, and calls to and from Java."""

import pytest

from tests.support.markers import parse_call_markers
from tests.support.symbol_queries import find_call_rows, get_outline

FILES = {
    "io/model.kt": """\
package app.io
open class File(val path: String, mode: Int = 0) {
  constructor() : this("")
  var owner: Socket = Socket()
    private set
  val backup get() = Socket()
  fun close(force: Boolean = false) {}
  infix fun copyTo(other: File) = other
  companion object {
    fun open() = File("")
  }
}
class Socket {
  fun close() {}
  companion object Default : Factory {
    override fun create() = Socket()
  }
}
fun interface Factory {
  fun create(): Socket
}
class Channel // A comment.
internal constructor(val socket: Socket)
fun File.archive() {
  close(); // File.close
}
fun Socket.archive() {}
fun Iterable<File>.largest(): File = first()
val File.peer: Socket get() = owner
fun build(name: String = "", block: File.(Socket) -> Unit) {}
""",
    "usage.kt": """\
package app
import app.io.*
import app.io.File as Document
import app.io.archive
class Usage(private val file: File?, socket: Socket) {
  private val lazyFile by lazy { File("") }
  init {
    socket.close(); // Socket.close
  }
  fun close() {}
  fun run(files: List<File>, value: Any, person: Person, factory: Factory) {
    file?.close(); // File.close
    file!!.close(force = true); // File.close
    lazyFile.owner.close(); // Socket.close
    lazyFile.backup.close(); // Socket.close
    lazyFile.peer.close(); // Socket.close
    Document.open().close(); // File.close File.open
    File.Companion.open(); // File.open
    Socket.create().close(); // Socket.close Socket.create
    factory.create(); // Socket.create?
    (lazyFile copyTo lazyFile).close(); // File.close File.copyTo
    lazyFile.archive(); // File.archive
    Socket().archive(); // Socket.archive
    files.largest(); // Iterable.largest?
    for (item in files) item.close(); // File.close
    files[0].close(); // File.close
    files.filter { true }.forEach { it.close() }; // File.close
    files.forEach(File::close); // File.close
    file?.let { it.close() }; // File.close
    Socket().apply { close() }; // Socket.close
    with(lazyFile) { close() }; // File.close
    build { close() }; // File.close
    build { it.close() }; // Socket.close
    files.forEach { close() }; // Usage.close
    external { copyTo(lazyFile) }; // File.copyTo?
    (value as Socket).close(); // Socket.close
    mock<Socket>().close(); // File.close? Socket.close? Usage.close?
    person.name + person.avatar.close(); // Person.getName File.close
    person.name = ""; // Person.setName
    person.isActive = true; // Person.setActive
    "${person.name}"; // Person.getName
  }
  fun narrow(factory: Factory) {
    when (factory) {
      is Pool -> factory.drain(); // Pool.drain
    }
    if (factory is Pool) factory.drain(); // Pool.drain
    if (factory !is Pool) return
    factory.drain(); // Pool.drain
  }
  val anonymous = object : Factory {
    override fun create() = Socket()
  }
}
abstract class Pool : Factory {
  fun drain() {}
}
class Wrapper(owner: Pool) : File("") {
  val copy = owner.drain(); // Pool.drain
  fun stop() = owner.close(); // Socket.close
}
""",
    "Clock.kt": "package app\n\nactual open class Clock {\n  fun tick() {}\n}\n\n@Keep(1)\n@Delete\nclass Stub\n",
    "Person.java": """\
package app;
import app.io.File;
import app.io.ModelKt;
public class Person {
  private String name;
  public String getName() { return name; }
  public void setName(String name) {}
  public File getAvatar() { return null; }
  public void setActive(boolean active) {}
  void use(File file) {
    file.getOwner().close(); // Socket.close File.owner
    ModelKt.build("", null); // io.build
    File.Companion.open(); // File.open
  }
}
""",
}
EXPECTED_CALLS = parse_call_markers(FILES)
EXPECTED_CALLS["io.build"] += [["usage.kt", 32, True], ["usage.kt", 33, True]]


@pytest.mark.parametrize("name", EXPECTED_CALLS)
def test_calls_match_markers(session, name):
    assert find_call_rows(session, name) == EXPECTED_CALLS[name]


def test_outline_lists_declarations(session):
    assert ", ".join(get_outline(session, "io/model.kt")) == (
        "class File, field File.path, method File.constructor, field File.owner, field File.backup, "
        "method File.close, method File.copyTo, method File.open, class Socket, method Socket.close, "
        "object Socket.Default, method Socket.create, interface Factory, method Factory.create, class Channel, "
        "field Channel.socket, method File.archive, method Socket.archive, method Iterable.largest, "
        "field File.peer, function build"
    )


def test_type_with_modifiers_or_annotations_is_not_an_infix_expression(session):
    assert get_outline(session, "Clock.kt") == ["class Clock", "method Clock.tick", "class Stub"]


def test_subclasses_include_companions_and_object_expressions(session):
    rows = session.evaluate_json("sorted([row.file, row.line_number] for row in find_subclasses('Factory'))")
    assert rows == [["io/model.kt", 15], ["usage.kt", 51], ["usage.kt", 55]]


def test_constructor_parameter_does_not_hide_a_property_in_a_function(session):
    assert session.evaluate_json("[row.line_number for row in find_references('File.owner', 'usage.kt')]") == [14, 60]


def test_imports_of_extensions_and_facades_lead_to_their_file(session):
    assert session.evaluate_json("[row.target for row in imports('usage.kt')]") == ["io/model.kt"] * 3
    assert session.evaluate_json("[row.target for row in imports('Person.java')]") == ["io/model.kt"] * 2
