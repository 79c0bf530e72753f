"""Go: packages, embedding, structural interfaces and the types of receivers."""

import pytest

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows, find_subclass_names

FILES = {
    "go.mod": "module example.com/app\n\nreplace example.com/renamed => ./third\n",
    "store/doc.go": "/*\npackage main is not this package.\n*/\npackage store\n",
    "store/store.go": """\
package store

import (
	"io"
	"sync"
)

type Flusher interface {
	Flush(force bool) error
}
type Stream interface {
	io.Closer
	Flusher
}
type DB struct {
	sync.Mutex
	Path  string
	Stats struct{ Hits int }
}
type Cache struct{ Path string }
type Level int
type Handle = DB
type Snapshot DB
type Pool []*DB
type Opener func() *DB

const (
	Low Level = iota
	High
)

func Open() (*DB, error)              { return nil, nil }
func (d *DB) Flush(force bool) error  { return nil }
func (d *DB) Close() error            { return nil }
func (c Cache) Flush() error          { return nil }
func (c Cache) Close(reason string)   {}
func (l Level) Flush()                {}
func (s *Snapshot) Flush(force bool)  {}
func orphan()                         {}
""",
    "store/generic.go": """\
package store

type List[T any] struct{ items []T }

func (l *List[T]) First() T                  { return l.items[0] }
func Load[T any](key string) (T, error)      { panic(key) }
func Pick[T any](items []T) T                { return items[0] }
func FlushAll[F Flusher](item F)             { item.Flush(true) } // => Flusher.Flush DB.Flush:dispatch
func reopen()                                { Open() } // => store.Open
""",
    "store/store_test.go": """\
package store_test

import . "example.com/app/store"

func orphan() {}

func TestTable() {
	orphan()
	cases := []struct{ cache Cache }{{cache: Cache{}}}
	for _, testCase := range cases {
		testCase.cache.Flush() // => Cache.Flush
	}
	Open() // => store.Open
}
""",
    "third/odd-name/a.go": "package oddity\n\nfunc Run() {}\n",
    "vendor/github.com/x/go-yaml/v2/a.go": "package yaml\n\nfunc Decode() {}\n",
    "main.go": """\
package main

import (
	"io"
	"os"

	"example.com/app/store"
	"example.com/renamed/odd-name"
	"github.com/x/go-yaml/v2"
	"github.com/x/lo"
)

type inner struct{ store.Cache }
type Service struct {
	inner
	*store.DB
}
type Proxy struct{ store.Flusher }
type Names map[store.Level]string

func receivers(pool store.Pool, byName map[string]store.Cache, queue chan store.Cache, open store.Opener) {
	db, err := store.Open() // => store.Open
	db.Flush(err == nil) // => DB.Flush Flusher.Flush:override
	for _, item := range pool {
		item.Close() // => DB.Close
	}
	if db, ok := byName["a"]; ok {
		db.Flush() // => Cache.Flush
	}
	db.Close() // => DB.Close
	(<-queue).Flush() // => Cache.Flush
	open().Close() // => DB.Close
	new(store.Handle).Close() // => DB.Close
	store.High.Flush() // => Level.Flush store.High
	store.Level(1).Flush() // => Level.Flush
	callback := db.Close // => DB.Close
	callback()
	file, _ := os.Open(db.Path) // => DB.Path
	file.Close()
	lo.Must(db).Close() // => DB.Close:unresolved
}

func generics(list store.List[store.Cache], pool []*store.DB) {
	list.First().Flush() // => Cache.Flush
	cache, _ := store.Load[store.Cache]("key") // => store.Load
	cache.Flush() // => Cache.Flush
	store.Pick(pool).Close() // => DB.Close
}

func interfaces(value any, service Service, proxy Proxy, stream store.Stream, closer io.Closer) {
	switch item := value.(type) {
	case store.Cache:
		item.Flush() // => Cache.Flush
	case *store.DB:
		item.Close() // => DB.Close
	}
	value.(store.Level).Flush() // => Level.Flush
	service.Close() // => DB.Close
	service.inner.Flush() // => Cache.Flush
	proxy.Flush(true) // => Flusher.Flush DB.Flush:dispatch
	stream.Close() // => DB.Close:dispatch
	closer.Close() // => DB.Close:dispatch
}

func literals(snapshot store.Snapshot) {
	_ = []*store.DB{{Path: "a"}} // => DB.Path
	_ = store.Cache{Path: "a"}
	_ = snapshot.Path // => DB.Path
	_ = snapshot.Stats.Hits // => DB.Stats.Hits
	_ = Names{fallback: "a"} // => main.fallback
	oddity.Run() // => oddity.Run
	yaml.Decode() // => yaml.Decode
}

const fallback = store.Low

var table = []struct{ Service store.Cache }{}
var _ = []struct{ Proxy int }{}

func readTable() { table[0].Service.Flush() } // => Cache.Flush
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_references_match_markers(session, name):
    assert find_reference_rows(session, name) == EXPECTED_ROWS[name]


def test_external_test_package_has_its_own_names(session):
    assert session.evaluate_json("find_references('store/store.go:orphan')") == []
    assert session.evaluate_json("[row.line_number for row in find_references('store_test.orphan')]") == [8]


@pytest.mark.parametrize(
    ("base", "expected"),
    [
        ("Flusher", ["DB", "Proxy", "Service", "Stream"]),
        ("Stream", ["DB", "Service"]),
        ("Cache", ["Service", "inner"]),
    ],
)
def test_subclasses_follow_embedding_and_method_signatures(session, base, expected):
    assert find_subclass_names(session, base) == expected


def test_imports_follow_replacements_and_vendor(session):
    targets = session.evaluate_json("[row.target for row in imports('main.go')]")
    assert targets == [None, None, "store", "third/odd-name/a.go", "vendor/github.com/x/go-yaml/v2/a.go", None]


def test_importers_include_files_of_the_same_package(session):
    files = session.evaluate_json("[row.file for row in importers('store/store.go')]")
    assert sorted(files) == ["main.go", "store/generic.go", "store/store_test.go"]


def test_root_below_the_module_resolves_imports(open_session):
    session = open_session(
        {
            "net/wire/a.go": "package wire\nfunc Send() {}\n",
            "b.go": 'package b\nimport "example.com/app/pkg/net/wire"\nfunc f() { wire.Send() }\n',
        }
    )
    assert find_reference_rows(session, "wire.Send") == [["b.go", 3, ""]]
