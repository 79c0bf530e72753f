"""Run: python pyright_calls.py DIRECTORY > ORACLE_FILE, with `pyright-langserver` (npm: pyright) on the PATH.

Asks Pyright for the definition of each attribute call whose name is also that of a method in DIRECTORY. The Python on
the PATH supplies the project's dependencies. A method of a Protocol is related to every method of the same name.
Special methods are left out, because most of their calls are implicit.
"""

import ast
import functools
import itertools
import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote, urlparse

_FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef)


class LanguageServer:
    def __init__(self, directory):
        command = ["pyright-langserver", "--stdio"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._request_ids = itertools.count()
        workspace = {"uri": directory.as_uri(), "name": directory.name}
        self._send_request("initialize", rootUri=directory.as_uri(), workspaceFolders=[workspace], capabilities={})
        self._send_message(method="initialized", params={})
        self._send_message(method="workspace/didChangeConfiguration", params={"settings": {}})
        # Until it has listed the files, Pyright answers every request with null.
        while "source file" not in self._receive_message().get("params", {}).get("message", ""):
            pass

    def find_definitions(self, path, node):
        """Return the file and line of each definition of the name at the end of `node`."""
        prefix = read_module(path).lines[node.end_lineno - 1][: node.end_col_offset - 1].decode(errors="replace")
        position = {"line": node.end_lineno - 1, "character": len(prefix.encode("utf-16-le")) // 2}
        locations = self._send_request(
            "textDocument/definition", textDocument={"uri": path.as_uri()}, position=position
        )
        return [
            (Path(unquote(urlparse(location["uri"]).path)), location["range"]["start"]["line"] + 1)
            for location in locations or ()
        ]

    def close(self):
        self._process.kill()

    def _send_message(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._process.stdin.flush()

    def _send_request(self, method, **parameters):
        request_id = next(self._request_ids)
        self._send_message(id=request_id, method=method, params=parameters)
        while True:
            message = self._receive_message()
            if "method" not in message and message["id"] == request_id:
                return message["result"]

    def _receive_message(self):
        header = b"".join(iter(self._process.stdout.readline, b"\r\n"))
        message = json.loads(self._process.stdout.read(int(header.split()[1])))
        if "method" in message and "id" in message:
            self._send_message(id=message["id"], result=None)
        return message


class Module:
    def __init__(self, path):
        self.lines = path.read_bytes().splitlines()
        try:
            self.tree = ast.parse(path.read_bytes())
        except (SyntaxError, ValueError):
            self.tree = ast.Module([], [])
        self.classes = {node.lineno: node for node in ast.walk(self.tree) if isinstance(node, ast.ClassDef)}
        self.methods = {
            method.lineno: (class_node, method)
            for class_node in self.classes.values()
            for method in iter_methods(class_node)
        }


read_module = functools.cache(Module)


def iter_methods(node):
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _FUNCTION_NODES):
            yield child
        elif isinstance(child, ast.If):
            yield from iter_methods(child)


def get_definition_id(path, line_number):
    class_node, method = read_module(path).methods.get(line_number, (None, None))
    return f"{path}:{class_node.lineno}.{method.name}" if method else f"{path}:{line_number}"


def get_base_nodes(class_node):
    return [base.value if isinstance(base, ast.Subscript) else base for base in class_node.bases]


def main(directory):
    server = LanguageServer(directory)

    @functools.cache
    def find_ancestors(path, class_node):
        ancestors = set()
        for base in get_base_nodes(class_node):
            for base_path, line_number in server.find_definitions(path, base):
                if (base_class := read_module(base_path).classes.get(line_number)) and base_class is not class_node:
                    ancestors |= {(base_path, base_class), *find_ancestors(base_path, base_class)}
        return ancestors

    paths = sorted(directory.rglob("*.py"))
    methods = [(path, *entry) for path in paths for entry in read_module(path).methods.values()]
    methods = [(path, class_node, method) for path, class_node, method in methods if not method.name.endswith("__")]
    protocol_methods = defaultdict(list)
    for path, class_node, method in methods:
        if any(ast.unparse(base).endswith("Protocol") for base in get_base_nodes(class_node)):
            protocol_methods[method.name].append(get_definition_id(path, method.lineno))
    for path, class_node, method in methods:
        related = protocol_methods[method.name] + [
            get_definition_id(base_path, other.lineno)
            for base_path, base_class in find_ancestors(path, class_node)
            for other in iter_methods(base_class)
            if other.name == method.name
        ]
        record = {"method": get_definition_id(path, method.lineno), "name": method.name, "related": related}
        print(json.dumps(record | {"file": path.relative_to(directory).as_posix(), "line": method.lineno}))
    method_names = {method.name for _, _, method in methods}
    for path in paths:
        for node in ast.walk(read_module(path).tree):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in method_names:
                targets = [get_definition_id(*location) for location in server.find_definitions(path, node.func)]
                record = {"call": node.func.attr, "line": node.func.end_lineno, "targets": targets}
                print(json.dumps(record | {"file": path.relative_to(directory).as_posix()}))
    server.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
