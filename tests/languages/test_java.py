"""Java: declarations, packages, overloads and receiver types."""

import pytest

from tests.support.markers import parse_call_markers
from tests.support.symbol_queries import find_call_rows, get_outline

FILES = {
    "app/io/File.java": """\
package app.io;
public class File implements Resource {
  public static final int LIMIT = 1;
  private String name;
  public File(String name) { this.name = name; }
  public static File open() { return null; }
  public void close() {}
  public void write(int value) {}
  public String getName() { return name; }
}
""",
    "app/io/Resource.java": "package app.io;\npublic interface Resource { void close(); }\n",
    "app/io/Socket.java": "package app.io;\npublic class Socket { public void close() {} }\n",
    "app/io/Visitor.java": """\
package app.io;
public interface Visitor {
  void visit(File file);
  default void finish(Socket socket) {}
}
""",
    "app/io/TempFile.java": """\
package app.io;
public class TempFile extends File {
  Socket close;
  TempFile() {
    super(""); // File.File
    close(); // File.close
    close.close(); // Socket.close
  }
  public void write(int first, int... others) {}
  public void close(boolean force) {}
}
""",
    "app/Model.java": """\
package app;
import app.io.*;
record Upload(File file, Socket socket) {}
enum Mode {
  READ { @Override File select() { return null; } },
  WRITE;
  File select() { return null; }
}
@lombok.Data class Account { private File avatar; private boolean active; }
@lombok.Builder class Request { Socket getSocket() { return null; } }
class Box<T extends Resource> { T get() { return null; } }
interface Users extends JpaRepository<Account, Long> {}
""",
    "app/Usage.java": """\
package app;
import static app.io.File.open;
import static app.io.File.LIMIT;
import app.io.*;
import java.util.*;
class Usage {
  File file;
  void walk(Visitor visitor) {}
  void close() {}
  void run(List<File> files, Map<String, Socket> sockets, Socket[] array, Object value, Resource resource) {
    file.close(); // File.close
    { Socket file = null; file.close(); }; // Socket.close
    open().close(); // File.close File.open
    app.io.File.open(); // File.open
    for (var item : files) item.close(); // File.close
    sockets.get("a").close(); // Socket.close
    array[0].close(); // Socket.close
    files.stream().filter(item -> true).forEach(item -> item.close()); // File.close
    files.forEach(File::close); // File.close
    files.stream().map(File::new); // File.File
    walk(item -> item.close()); // File.close
    ((Socket) value).close(); // Socket.close
    if (value instanceof Socket socket) socket.close(); // Socket.close
    try (var reader = new java.io.StringReader("")) { reader.close(); }
    resource.close(); // File.close?
    new Box<File>().get().close(); // File.close
    new TempFile().close(); // File.close
    new TempFile().close(true);
    Library.find(file).close(); // File.close? Socket.close? Usage.close?
    Library.find(file).close(1, 2);
  }
  void generated(Upload upload, Account account, Users users, Mode mode) {
    upload.file().close(); // File.close Upload.file
    account.getAvatar().close(); // File.close Account.avatar
    account.setActive(true); // Account.active
    Request.builder().build().getSocket(); // Request.getSocket?
    Mode.valueOf("READ").select(); // Mode.select
    users.save(account); // Users.save
    switch (mode) { case WRITE: break; }
  }
  Resource anonymous = new Resource() {
    public void close() {
      Usage.this.close(); // Usage.close
    }
  };
}
""",
}
EXPECTED_CALLS = parse_call_markers(FILES)


def find_lines(session, call):
    return session.evaluate_json(f"sorted(f'{{row.file}}:{{row.line_number}}' for row in {call})")


@pytest.mark.parametrize("name", EXPECTED_CALLS)
def test_calls_match_markers(session, name):
    assert find_call_rows(session, name) == EXPECTED_CALLS[name]


def test_outline_lists_record_components_and_enum_constants(session):
    assert get_outline(session, "app/Model.java")[:5] == [
        *("record Upload", "field Upload.file", "field Upload.socket", "enum Mode", "constant Mode.READ")
    ]


def test_field_access_is_not_a_use_of_its_getter(session):
    assert find_lines(session, "find_references('File.getName')") == []


def test_case_label_refers_to_the_enum_constant(session):
    assert find_lines(session, "find_references('Mode.WRITE')") == ["app/Usage.java:39"]


def test_subclasses_include_anonymous_classes_and_enum_constants(session):
    assert find_lines(session, "find_subclasses('Resource')") == [
        *("app/Usage.java:41", "app/io/File.java:2", "app/io/TempFile.java:2")
    ]
    assert find_lines(session, "find_subclasses('Mode')") == ["app/Model.java:5"]


def test_importers_include_static_imports_and_the_same_package(session):
    assert find_lines(session, "importers('app/io/File.java')") == [
        *("app/Model.java:2", "app/Usage.java:2", "app/Usage.java:3", "app/Usage.java:4"),
        *("app/io/TempFile.java:2", "app/io/Visitor.java:3"),
    ]
