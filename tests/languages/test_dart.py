"""Dart: libraries and parts, mixins, extensions, cascades and the types of receivers."""

import pytest

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows, find_subclass_names

FILES = {
    "shop/pubspec.yaml": "name: shop\n",
    "shop/lib/shop.dart": """\
library shop;
import 'src/other.dart';
export 'src/model.dart' hide Hidden;
export 'src/stub.dart' if (dart.library.io) 'src/native.dart';
part 'src/total.dart';
int _round(int value) => value;
""",
    "shop/lib/src/total.dart": "part of shop;\nint total() => _round(describe()); // => shop._round other.describe\n",
    "shop/lib/src/other.dart": "int describe() => 1;\nclass Hidden { void reveal() {} }\n",
    "shop/lib/src/stub.dart": "void connect() {}\n",
    "shop/lib/src/native.dart": "void connect() {}\n",
    "shop/lib/src/model.dart": """\
abstract class Store { void save(); }
class Hidden { void reveal() {} }
class Base { Base(int id); void log() {} }
mixin Logging on Base { void log() {} }
class Item {
  final String title;
  const Item({required this.title}); // => Item.title
  Item.blank() : title = ''; // => Item.title
  factory Item.parse(String text) => Item.blank(); // => Item.blank
  void save() {}
  void copy() { final same = this; same.save(); } // => Item.save
}
class Cart extends Base with Logging implements Store {
  Cart() : super(1); // => Base.Base
  final items = <Item>[];
  Item get best => items.first;
  @override
  void save() => log(); // => Logging.log
  void load({int retries = 0, void Function(Item item)? onDone}) {}
  Future<Item> fetch() async => best;
}
extension Slug on String { Item slug() => Item.blank(); } // => Item.blank
extension Totals on Cart { void clear() => save(); } // => Cart.save Store.save:override
enum Size { small, large }
typedef Items = List<Item>;
""",
    "app/pubspec.yaml": "name: app\n",
    "app/bin/main.dart": """\
import 'dart:io';
import 'package:shop/src/other.dart' show Hidden;
import 'package:shop/shop.dart';
import 'package:shop/shop.dart' as shop;

void main(Store store, Object value, dynamic any, Items items, File file) async {
  final cart = shop.Cart();
  connect(); // => stub.connect native.connect
  total(); // => total.total
  Hidden().reveal(); // => other.Hidden.reveal
  cart.save(); // => Cart.save Store.save:override
  store.save(); // => Store.save Cart.save:dispatch
  any.save(); // => Item.save:unresolved Cart.save:unresolved Store.save:unresolved
  file.save();
  cart.clear(); // => Totals.clear
  cart..log()..best.save(); // => Logging.log Item.save
  (await cart.fetch()).save(); // => Item.save
  'a'.slug().save(); // => Slug.slug Item.save
  cart.load(onDone: (item) => item.save()); // => Item.save
  items.where((item) => item.title.isEmpty && item.title != ''); // => Item.title
  for (final item in cart.items) print('${item.title}'); // => Item.title
  const Item(title: 'a').save(); // => Item.title Item.save
  new Item.parse('a').save(); // => Item.parse Item.save
  if (value is Item) value.save(); // => Item.save
  if (value case Item(:final title)) print(title); // => Item.title
  final (first, second) = (cart, cart.best);
  second.save(); // => Item.save
  Size size = .small; // => Size.small
  switch (size) { case Size.small: break; } // => Size.small
}
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_references_match_markers(session, name):
    assert find_reference_rows(session, name) == EXPECTED_ROWS[name]


def test_outline_lists_constructors_accessors_and_fields(session):
    rows = session.evaluate_json("[(row.qualified_name, row.kind) for row in outline('shop/lib/src/model.dart')]")
    for expected in (["Item.Item", "method"], ["Cart.best", "property"], ["Cart.items", "field"], ["Items", "type"]):
        assert expected in rows


@pytest.mark.parametrize(("base", "expected"), [("Logging", ["Cart"]), ("Base", ["Cart", "Logging"])])
def test_subclasses_follow_mixins(session, base, expected):
    assert find_subclass_names(session, base) == expected


def test_imports_follow_package_uris(session):
    targets = session.evaluate_json("[row.target for row in imports('app/bin/main.dart')]")
    assert targets == [None, "shop/lib/src/other.dart", "shop/lib/shop.dart", "shop/lib/shop.dart"]


def test_importers_of_a_library_include_its_parts(session):
    files = session.evaluate_json("[row.file for row in importers('shop/lib/shop.dart')]")
    assert set(files) == {"app/bin/main.dart", "shop/lib/src/total.dart"}


def test_pattern_matches_a_call(session):
    assert session.evaluate_json("[row.line_number for row in find_pattern('$X.clear()', 'dart')]") == [15]
