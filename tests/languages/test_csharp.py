"""C#: namespaces, partial types, extension methods, attributes and the types of receivers."""

import pytest

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows

FILES = {
    "Shop/Shop.csproj": '<Project><ItemGroup><Using Include="Acme.Audit" /></ItemGroup></Project>\n',
    "Shop/Usings.cs": "global using Acme.Model;\nglobal using static Acme.Model.Limits;\n",
    "Shop/Model.cs": """\
namespace Acme.Model;

public interface IStore { void Save(); }
public record Line(int Count, Product Product);
public class Product { public void Save() {} public Color Color { get; set; } } // => Acme.Model.Color
public enum Color { Red }
public static class Limits { public static int Clamp(int value) => value; }
public partial class Cart : IStore {
    public List<Line> Lines = new();
    public Product this[int index] => null;
    public void Undo(Product product) {}
    public void Save() {}
    public Cart Add(Line line) => this;
}
public class Box { }
public class Box<T> : Box { public T Content; }
public delegate void CartHandler(Cart cart);
""",
    "Shop/Cart.Part.cs": """\
namespace Acme.Model {
    partial class Cart {
        void Close() => (Lines == null ? this : null).Save(); // => Cart.Save IStore.Save:override Cart.Lines
    }
    static class CartExtensions {
        public static Product Best(this IStore store) => null;
        public static Cart Add(this Cart cart, int count, int size) => cart;
        public static T Tap<T>(this T value, Action<T> action) => value;
        public static void Undo(this Cart cart, string reason) {}
        public static int Sum(this IEnumerable<Line> lines) => 0;
        extension(Cart cart) {
            public bool IsEmpty => cart.Lines == null; // => Cart.Lines
        }
    }
}
""",
    "Shop/Audit.cs": """\
namespace Acme.Audit {
    class TrackedAttribute : Attribute { public int Level { get; set; } }
    class Entry { public Entry(int id) {} }
    class Note(int id) : Entry(id); // => Entry.Entry
    class Memo : Entry { Memo() : base(1) {} } // => Entry.Entry
}
""",
    "Shop/Checkout.cs": """\
using Basket = Acme.Model.Cart;
namespace Web;

[Tracked(Level = 1)] // => TrackedAttribute TrackedAttribute.Level
class Checkout(Basket basket, IServiceProvider services) {
    Entry first = new(1); // => Entry.Entry
    Entry Create() {
        first = new(2); // => Entry.Entry
        return new(3); // => Entry.Entry
    }
    void Subscribe(CartHandler handler) {}
    void Watch(params Expression<Action<Product>>[] actions) {}
    async Task<Product> Load() => null;
    async void Run(IStore store, object value, Box<Product> box, Dictionary<string, Product> products, dynamic any) {
        basket?.Save(); // => Cart.Save IStore.Save:override
        store.Save(); // => IStore.Save Cart.Save:dispatch
        any.Save(); // => Cart.Save:unresolved Product.Save:unresolved IStore.Save:unresolved
        basket[0].Save(); // => Product.Save
        box.Content.Save(); // => Product.Save
        (await Load().ConfigureAwait(false)).Save(); // => Product.Save
        services.GetRequiredService<Product>().Save(); // => Product.Save
        Subscribe(cart => cart.Add(null)); // => Cart.Add
        basket.Undo(any); // => Cart.Undo:unresolved CartExtensions.Undo:unresolved
        basket.Undo("a"); // => CartExtensions.Undo
        basket.Undo(box.Content); // => Cart.Undo
        Watch(item => item.Save(), item => item.Save()); // => Product.Save
        basket.Add(1, 2); // => CartExtensions.Add
        basket.Best().Save(); // => CartExtensions.Best Product.Save
        CartExtensions.Best(basket); // => CartExtensions.Best
        box.Content.Tap(item => item.Save()); // => Product.Save
        box.Content.Tap(null).Save(); // => Product.Save
        var lines = basket.Lines; // => Cart.Lines
        lines.Sum(); // => CartExtensions.Sum
        _ = basket.IsEmpty; // => CartExtensions.IsEmpty
        lines.Where(line => line.Count > Clamp(1)); // => Line.Count Limits.Clamp
        _ = lines.Count;
        _ = from line in lines select line.Count; // => Line.Count
        _ = lines.First() with { Count = 2 }; // => Line.Count
        _ = new Line(Count: 1, null); // => Line.Count
        _ = value is Line { Count: 0 }; // => Line.Count
        if (value is Product product) product.Save(); // => Product.Save
        foreach (var (key, item) in products) item.Save(); // => Product.Save
        foreach (var pair in products) pair.Value.Save(); // => Product.Save
        if (products.TryGetValue("a", out var match)) match.Save(); // => Product.Save
        var anonymous = new { Item = box.Content };
        anonymous.Item.Save(); // => Product.Save
        new Acme.Model.Product { Color = Color.Red }.Save(); // => Product.Save Product.Color Acme.Model.Color
    }
}
""",
    "Shop/Views.cs": """\
class Model { public void Reload() {} }
partial class GeneratedView { void Show() => Current.Reload(); } // => Model.Reload:unresolved
class BoundView : ReactiveWindow<Model> { void Show() => ViewModel.Reload(); } // => Model.Reload:unresolved
class PlainView { void Show() => Cache.Reload(); }
""",
    "Tool/Tool.csproj": "<Project />\n",
    "Tool/Program.cs": "class Options { public void Parse() {} }\nclass App { void Run(Options o) => o.Parse(); }\n",
    "Shop/Program.cs": "class Options { public void Parse() {} }\nclass App { void Run(Options o) => o.Parse(); }\n",
    "Shop/Conditional.cs": """\
interface IWriter {
    void Flush()
#if MODERN
    { }
#else
    ;
#endif
    int Size { get; }
    public static IWriter operator +(IWriter a, IWriter b) => a;
    event Action Closed;
}
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_references_match_markers(session, name):
    assert find_reference_rows(session, name) == EXPECTED_ROWS[name]


def test_types_with_one_name_in_two_projects_are_unrelated(session):
    assert find_reference_rows(session, "Tool/Program.cs:Options.Parse") == [["Tool/Program.cs", 2, ""]]


def test_outline_survives_conditional_bodies(session):
    assert session.evaluate_json("[(row.name, row.kind) for row in outline('Shop/Conditional.cs')]") == [
        ["IWriter", "interface"],
        ["Flush", "method"],
        ["Size", "property"],
        ["operator", "method"],
        ["Closed", "field"],
    ]


def test_subclasses_include_primary_constructors(session):
    assert session.evaluate_json("[row.name for row in find_subclasses('Entry')]") == ["Note", "Memo"]


def test_importers_include_users_of_global_usings(session):
    assert session.evaluate_json("[row.file for row in importers('Shop/Audit.cs')]") == ["Shop/Checkout.cs"]
