import pytest

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_locations, find_reference_rows

FILES = {
    "src/Store.php": r"""<?php
namespace App;

interface Writer { public function write(); }
trait Logs { public function log() {} }
class Store implements Writer {
    use Logs { log as record; } // => Logs.log
    public const LIMIT = 1;
    public static $count;
    public function __construct(public readonly int $size = 0) {}
    public static function open(): static { return new static(); } // => Store.__construct
    public function write() {}
    public function persist() { $this->log(); } // => Logs.log
}
class DiskStore extends Store {
    public function persist() { parent::persist(); } // => Store.persist
}
enum Level: int { case Low = 1; public function describe() {} }
function format_size() {}
""",
    "src/Store/Cache.php": r"""<?php
namespace App\Store;

class Cache { public function persist() {} }
/** @template T */
class Box {
    /** @return T */
    public function open() {}
}
""",
    "src/Http/Service.php": r"""<?php
namespace App\Http;

use App\{Store as Database, Writer, Level};
use App\Store\Box;
use App\Store\Cache;
use function App\format_size;
use Vendor\Session;

/** @property Cache $shared */
class Service {
    /** @var array<int, Cache> */
    private array $caches;
    private $untyped;
    public function __construct(private Database $store, ?Cache $cache) { $this->untyped = $cache; }
    /** @param Box<Cache> $box */
    public function handle(Writer $writer, Session $session, $box, $unknown) {
        $this->store->persist(); // => Store.persist
        $this->untyped?->persist(); // => Cache.persist
        $this->shared->persist(); // => Cache.persist
        foreach ($this->caches as $key => $cache) { $cache->persist(); } // => Cache.persist
        $box->open()->persist(); // => Cache.persist
        $writer->write(); // => Store.write:dispatch
        $session->persist();
        $unknown->persist(); // => Store.persist:unresolved Cache.persist:unresolved
        if ($unknown instanceof Cache) { $unknown->persist(); } // => Cache.persist
        /** @var Cache $cache */
        $cache = $unknown->get();
        $cache->persist(); // => Cache.persist
        Database::open()->persist(); // => Store.persist
        (new \App\Store\Cache)->persist(); // => Cache.persist
        app(Cache::class)->persist(); // => Cache.persist
        $callback = [Cache::class, 'persist']; // => Cache.persist
        $store = new Database(size: Database::LIMIT); // => Store.__construct Store.LIMIT Store.size
        Database::$count = $store->size; // => Store.count Store.size
        Level::Low->describe(); // => Level.describe
        $persist = format_size(); // => App.format_size
        return new class extends Database {};
    }
}
""",
    "src/Models/Page.php": r"""<?php
namespace App\Models;

class Page extends \Illuminate\Database\Eloquent\Model {
    public function scopeVisible($query) {}
    public function getFullTitleAttribute() {}
    public function archive() {}
}
class Book extends \Illuminate\Database\Eloquent\Model { public function archive() {} }
""",
    "src/Models/Shelf.php": r"""<?php
namespace App\Models;

function show_page() {
    Page::visible(); // => Page.scopeVisible
    Page::findOrFail(1)->archive(); // => Page.archive
    return view('pages.show', [Page::find(1)->full_title]); // => Page.getFullTitleAttribute
}
""",
    "src/Filters.php": """<?php
class Filters {
    public function apply($name) { $this->{'filter' . ucfirst($name)}(); }
    private function filterOwner() {}
    public function __invoke($key) { $this->{Str::camel('sort_by_' . $key)}(); }
    private function sortByDate() {}
    public function formatTitle() {}
    public function formatItem() {}
    public function formatAttribute() {}
    public function formatNothing() {}
}
""",
    "public/editor.min.js": "(function(){function a(){}})()",
    "legacy/bundle.php": r"""<?php
namespace First { class Job { function run() {} } }
namespace Second { class Job { function run() {} } (new Job)->run(); } // => Second.Job.run
namespace { require_once dirname(__DIR__) . '/src/Filters.php'; define('VERSION', 1); (new Filters)->apply('a'); }
""",
    "legacy/page.phtml": """<p>It's VERSION</p>
<?php switch (1): ?><?php case 1: // a comment ?> "VERSION
<?= VERSION ?><?php endswitch ?>
""",
    "resources/views/layout.blade.php": "<main>@yield('content')</main>\n",
    "resources/views/pages/show.blade.php": """@extends('layout')
{{-- $filters->formatTitle() @include('layout') --}} formatTitle() @{{ formatTitle() }}
@forelse ($filters->formatItem(')') as $item) {!! $item->formatTitle() !!} @empty @endforelse
<x-badge :label="$filters->formatAttribute()" />
@php $filters->formatTitle(); @endphp
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_references_match_markers(session, name):
    assert find_reference_rows(session, name) == EXPECTED_ROWS[name]


def test_subclasses_include_trait_users_and_anonymous_classes(session):
    assert find_locations(session, "find_subclasses('Logs')") == ["Service.php:38", "Store.php:15", "Store.php:6"]


def test_imports_tell_a_namespace_from_a_class_with_its_name(session):
    targets = session.evaluate_json("{row.line_number: row.target for row in imports('src/Http/Service.php')}")
    assert list(targets.values()) == ["src/Store.php", *["src/Store/Cache.php"] * 2, "src/Store.php", None]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("src/Filters.php", ["bundle.php:4"]),
        ("src/Models/Page.php", ["Shelf.php:5"]),
        ("resources/views/layout.blade.php", ["show.blade.php:1"]),
        ("resources/views/pages/show.blade.php", ["Shelf.php:7"]),
    ],
)
def test_importers_include_the_same_namespace_and_views(session, path, expected):
    assert find_locations(session, f"importers({path!r})") == expected


def test_only_the_code_in_templates_is_parsed(session):
    assert find_locations(session, "find_definition('VERSION')") == ["bundle.php:4"]
    assert find_locations(session, "find_references('VERSION')") == ["page.phtml:3"]
    assert find_locations(session, "find_references('formatTitle')") == ["show.blade.php:3", "show.blade.php:5"]
    assert "parse" not in session.run("find_references('formatTitle')") + session.run("find_references('VERSION')")


def test_methods_used_in_views_or_by_composed_name_are_not_unused(session):
    names = session.evaluate_json("[row.name for row in find_unused('src/Filters.php')]")
    assert names == ["formatNothing"]


def test_find_unused_skips_minified_assets(session):
    assert "1 minified file not checked" in session.run("find_unused('public')")
