"""Swift: extensions, closures, implicit members, modules and the types of receivers."""

import pytest

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows

FILES = {
    "Package.swift": 'let package = Package(targets: [.target(name: "Kit", path: "Library"), .target(name: "App")])\n',
    "Library/Model.swift": """\
protocol Store { func save() }
extension Store {
    func backup() { save() } // => Store.save Cart.save:dispatch
}
enum Size { case small, custom(Item) }
enum Font { case small }
struct Item {
    var title: String
    var font: Font?
    func save() {}
}
struct Box<Content> {
    var content: Content
    static func empty() {}
    init(_ content: Content) { fatalError() }
}
final class Cart {
    @Published var items: [Item] = []
    var size: Size = .small // => Size.small
    var font: Font { .small } // => Font.small
    init(limit: Int = 0) {}
    subscript(index: Int) -> Item { fatalError() }
    func resize(animated: Bool = true, to size: Size) {}
    func load(retries: Int = 0, completion: @escaping (Item) -> Void) {}
}
extension String { func slug() -> Item { fatalError() } }
""",
    "Library/Cart+Store.swift": """\
extension Cart: Store {
    func save() {
        backup() // => Store.backup
        _ = $items // => Cart.items
        _items = .init(initialValue: []) // => Cart.items
    }
}
struct Pair<Left> { var left: Left }
extension Pair { func getLeft() -> Left { left } }
extension Array where Element == Item { func store(item: Element) { item.save() } } // => Item.save
func store(pair: Pair<Item>) { pair.getLeft().save() } // => Item.save
typealias Both = Store
    & Sendable
struct Screen {
    @Environment(Item.self) private var item
    func show() { item.save() } // => Item.save
}
extension Store where Self: Cart {
    func clear() { items = [] } // => Cart.items
}
""",
    "Sources/App/main.swift": """\
import Kit
func run(store: any Store, box: Box<Item>?, value: Any, name: String) async throws {
    let cart = Kit.Cart() // => Cart.init
    let other: Cart = .init(limit: 1) // => Cart.init
    cart.save() // => Cart.save Store.save:override
    store.save() // => Store.save Cart.save:dispatch
    cart.backup() // => Store.backup
    cart[0].save() // => Item.save
    name.slug().save() // => String.slug Item.save
    cart.resize(to: .small) // => Size.small
    if cart.font == .small {} // => Font.small
    cart.load { $0.save() } // => Item.save
    cart.load(completion: { item in item.save() }) // => Item.save
    let items = cart.items // => Cart.items
    items.filter { $0.title.isEmpty }.first?.save() // => Item.title Item.save
    _ = items.map(\\.title) // => Item.title
    _ = Item(title: "a", font: .small) // => Item.title Font.small
    Box(cart[0]).content.save() // => Item.save
    for item in items { _ = 1 + item.title.count } // => Item.title
    guard let box, let cast = try? value as? Item else { return }
    box.content.save() // => Item.save
    cast.save() // => Item.save
    Box<Item>.empty() // => Box.empty:unresolved
    switch cart.size {
    case .small: break // => Size.small
    case let .custom(item): item.save() // => Size.custom Item.save
    }
    if case .custom(let item) = cart.size { item.save() } // => Size.custom Item.save
    var list = [Item]()
    list[0].save() // => Item.save
}
""",
    "Sources/App/Options.swift": "struct Options { func parse() {} }\n",
    "Sources/App/Use.swift": "func start(options: Options) { options.parse() }\n",
    "Sources/Tool/Options.swift": "struct Options { func parse() {} }\n",
    "Sources/Tool/Use.swift": "func start(options: Options) { options.parse() }\n",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_references_match_markers(session, name):
    assert find_reference_rows(session, name) == EXPECTED_ROWS[name]


def test_types_with_one_name_in_two_targets_are_unrelated(session):
    rows = find_reference_rows(session, "Sources/App/Options.swift:Options.parse")
    assert rows == [["Sources/App/Use.swift", 1, ""]]


def test_conformance_in_an_extension_is_a_subclass(session):
    assert session.evaluate_json("[(row.name, row.kind) for row in find_subclasses('Store')]") == [
        ["Cart", "extension"]
    ]


def test_importers_include_files_of_the_same_module(session):
    files = session.evaluate_json("[row.file for row in importers('Library/Model.swift')]")
    assert sorted(files) == ["Library/Cart+Store.swift", "Sources/App/main.swift"]
