"""TypeScript and TSX: declarations, and the receiver types that annotations give."""

import pytest

from tests.support.markers import parse_call_markers
from tests.support.symbol_queries import find_call_rows, get_outline

FILES = {
    "index.ts": 'export * from "./model";\nexport * from "./usage";\n',
    "model.ts": """\
export class File { close(): this { return this } }
export class Socket { close(): void {} }
export class Box<T> {
  constructor(public readonly item: T, onOpen?: (socket: Socket) => void) {}
  clone<U>(): Box<U> {}
  async connect(): Promise<Socket> {}
}
export function isFile(value: unknown): value is File { return true }
export function open(): File;
export function open(port: number, host?: string): Socket;
export function open(port?: number): any {}
export interface Opener { (): File }
export interface LazyOpener extends Opener {}
export namespace Net.Tcp { export const shared = new Socket() }
""",
    "usage.ts": """\
import { Box, File, isFile, type LazyOpener, Net, open, Socket } from ".";
async function use(files: File[], sockets: Map<string, Socket>, box: Box<File>, either: File | Socket, untyped) {
  files.filter(Boolean).forEach((file) => file.close()); // File.close
  files.reduce((count, file) => file.close(), 0); // File.close
  for (const [, socket] of sockets) socket.close(); // Socket.close
  1 - sockets.get("a")!.close(); // Socket.close
  box.item.close().close(); // File.close
  if (isFile(either)) either.close(); // File.close
  either instanceof Socket && either.close(); // Socket.close
  open().close(); // File.close
  open(80).close(); // Socket.close
  await box.item.close<void>(); // File.close
  const connected = await box.clone<File>().connect();
  connected.close(); // Socket.close
  (await connect()).close(); // Socket.close
  (untyped as Readonly<File>).close(); // File.close
  untyped.close(); // File.close? Socket.close?
  new Box(1, (socket) => socket.close()); // Socket.close
  Net.Tcp.shared.close(); // Socket.close
}
class Pool {
  [kIdle]: Socket;
  drain() {
    this[kIdle].close(); // Socket.close
  }
}
async function connect() { return new Socket() }
function render({ file }: { file: File }, opener: LazyOpener, byName: Record<string, Socket>, key: string) {
  file.close(); // File.close
  opener().close(); // File.close
  byName[key].close(); // Socket.close
  Object.values(byName).forEach((socket) => socket.close()); // Socket.close
  for (const [name, socket] of Object.entries(byName)) socket.close(); // Socket.close
}
function bounded<T extends File>(file: T, shared: typeof Net.Tcp.shared, item: Box<File>["item"], window: Window) {
  file.close(); // File.close
  shared.close(); // Socket.close
  item.close(); // File.close
  window.close()
}
""",
    "structural.ts": """\
interface Sink { write(): void; end?(): void }
interface Journal { write(): void; rotate(): void }
class Printer { write() {} }
export function log(sink: Sink, journal: Journal) {
  sink.write(); // Printer.write? Sink.write
  new Printer().write(); // Printer.write
  journal.write()
}
""",
    "keywords.ts": """\
export function using() {}
class Index {
  accessor(using: string) { return `on ${using}` }
  build() {
    using(); // keywords.using
    this.accessor(""); // Index.accessor
  }
}
""",
    "static.ts": """\
class Logger {
  warn() {}
  static warn() {}
}
new Logger().warn(); // static.ts:2 Logger.warn
Logger.warn(); // static.ts:3 Logger.warn
""",
    "declarations.tsx": """\
export enum Color { Red, Green = 2 }
export type Props = { title: string; onClose(): void };
export abstract class Widget<in out T> {
  @Input()
  size = 1;
  handleClick = () => {};
  constructor(private readonly props: Props) {}
  abstract draw(): void;
}
export class Button extends Widget<string> {
  constructor() {
    super({}); // Widget.constructor
  }
}
""",
}
EXPECTED_CALLS = parse_call_markers(FILES)


@pytest.mark.parametrize("name", EXPECTED_CALLS)
def test_calls_match_markers(session, name):
    assert find_call_rows(session, name) == EXPECTED_CALLS[name]


def test_outline_lists_declarations(session):
    assert ", ".join(get_outline(session, "declarations.tsx")) == (
        "enum Color, constant Color.Red, constant Color.Green, type Props, field Props.title, method Props.onClose, "
        "class Widget, field Widget.size, method Widget.handleClick, method Widget.constructor, field Widget.props, "
        "method Widget.draw, class Button, method Button.constructor"
    )


def test_definition_includes_its_decorator(session):
    assert "@Input()" in session.run("read_symbol('Widget.size')")
