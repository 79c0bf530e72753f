"""C++: namespaces, out-of-line members, templates, smart pointers, containers and the detection of headers."""

import pytest

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows

FILES = {
    "include/shop.h": """\
#include <memory>
namespace shop {
inline namespace v2 { int count_orders(); }
class Sink { public: virtual void reset() = 0; };
class SHOP_EXPORT Cart final : public Sink {
 public:
  enum State { kOpen, kPaid };
  Cart(int capacity);
  void reset() override;
  int size() const { return size_; } // => Cart.size_
  static Cart* create();
  friend bool is_same(const Cart& left, const Cart& right) { return left.size() == 0; } // => Cart.size
 private:
  struct Log;
  int size_ GUARDED_BY(mutex_);
  Log* log_;
};
struct Shelf { void reset() {} int size() const; };
template <typename T> class Handle {
 public:
  T* operator->() const;
  T& operator[](int index);
  void reset();
};
template <typename T> T* find_service();
using Carts = std::map<std::string, std::unique_ptr<Cart>>;
}
namespace std { template <> struct hash<shop::Cart> {}; }
""",
    "src/cart.cc": """\
#include "shop.h"
namespace { void trace() {} }
struct shop::Cart::Log { void reset() {} void clear() { reset(); } }; // => Log.reset
shop::Cart::Cart(int size_) : size_(size_) {} // => Cart.size_
void shop::Cart::reset() {
  log_->reset(); // => Log.reset
  this->size(); // => Cart.size
  if (size() == kOpen) trace(); // => Cart.size State.kOpen cart.trace
  count_orders(); // => v2.count_orders
}
""",
    "src/main.cpp": """\
#include "shop.h"
namespace { void trace() {} }
using namespace shop;
namespace store = shop;
void run(Sink& sink, const std::vector<Cart*, Pool>& carts, Carts by_name, Handle<Cart> handle) {
  trace();
  sink.reset(); // => Sink.reset Cart.reset:dispatch
  auto owner = std::make_unique<Cart>(1); // => Cart.Cart
  owner.reset();
  owner->reset(); // => Cart.reset Sink.reset:override
  owner.get()->size(); // => Cart.size
  carts.size();
  carts[0]->size(); // => Cart.size
  for (const auto* cart : carts) cart->size(); // => Cart.size
  for (auto& [name, cart] : by_name) cart->size(); // => Cart.size
  for (auto& [name, cart] : by_name) name.size();
  Carts::const_iterator entry = by_name.find("a");
  entry->second->size(); // => Cart.size
  entry->first.size();
  handle.reset(); // => Handle.reset
  handle->size(); // => Cart.size
  handle[0].size(); // => Cart.size
  find_service<Shelf>()->reset(); // => Shelf.reset
  std::any_cast<Shelf>(value).reset(); // => Shelf.reset
  std::get<0>(value).size(); // => Cart.size:unresolved
  static_cast<Cart&>(sink).size(); // => Cart.size
  store::Cart::create()->size(); // => Cart.size
  Cart local(capacity); // => Cart.Cart
  local.size(); // => Cart.size
  auto create = [](Shelf& shelf) { shelf.reset(); return new Cart(2); }; // => Shelf.reset Cart.Cart
  create(shelf)->size(); // => Cart.size
  auto state = Cart::kOpen; // => State.kOpen
  auto method = &Shelf::reset; // => Shelf.reset
  is_same(local, local); // => shop.is_same
}
""",
    "src/cart_test.cc": """\
#include "shop.h"
class CartTest : public testing::Test { protected: shop::Cart* cart_; std::string name_; };
TEST_F(CartTest, Empty) {
  cart_->size(); // => Cart.size
  name_.size();
  size(name_);
}
""",
}
HEADERS = {
    "headers/virtual.h": ("struct A {\n  virtual int get() = 0;\n};\n", ["A", "A.get"]),
    "headers/base.h": ("struct A {};\nstruct B : A { int b; };\n", ["A", "B", "B.b"]),
    "headers/method.h": ("struct A {\n  int get() { return 1; }\n  int a;\n};\n", ["A", "A.get", "A.a"]),
    "headers/default.h": ("struct A {\n  int a = 1;\n  int b;\n};\n", ["A", "A.a", "A.b"]),
    "headers/enum.h": ("enum class A : char { B };\n", ["A", "A.B"]),
    "headers/conversion.h": ("struct A {\n  explicit operator bool() const;\n};\n", ["A", "A.operator bool"]),
    "headers/alias.h": ("using A = int;\n", ["A"]),
    "headers/reference.h": ("void swap(int& a, int& b);\n", ["swap"]),
    "headers/plain_c.h": (
        "/*\nclass A {\nstd::B */\nstruct a { int new; };\nint delete(int this);\n",
        ["a", "a.new", "delete"],
    ),
}
EXPECTED_ROWS = parse_reference_markers(FILES)


@pytest.fixture(scope="module")
def session(open_module_session):
    return open_module_session(FILES | {path: text for path, (text, _) in HEADERS.items()})


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_references_match_markers(session, name):
    assert find_reference_rows(session, name) == EXPECTED_ROWS[name]


@pytest.mark.parametrize("path", HEADERS)
def test_header_language_is_detected_by_content(session, path):
    assert session.evaluate_json(f"[row.qualified_name for row in outline({path!r})]") == HEADERS[path][1]
    assert "does not parse" not in session.run(f"outline({path!r})")


def test_out_of_line_method_is_preferred_to_its_declaration(session):
    assert session.run("read_symbol('Cart::reset')").startswith("src/cart.cc:5-10\n")


def test_googletest_case_is_named_by_its_arguments(session):
    rows = session.evaluate_json("[(row.qualified_name, row.kind) for row in outline('src/cart_test.cc')]")
    assert rows[-1] == ["CartTest.Empty", "test"]


def test_subclass_is_found_despite_an_export_macro(session):
    assert session.evaluate_json("[row.name for row in find_subclasses('shop::Sink')]") == ["Cart"]
