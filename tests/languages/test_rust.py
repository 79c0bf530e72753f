"""Rust: the module tree, traits, patterns, macros and the types of receivers."""

import pytest

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows

FILES = {
    "Cargo.toml": '[workspace]\nmembers = ["core", "app"]\n',
    "core/Cargo.toml": '[package]\nname = "demo-core"\n',
    "core/src/lib.rs": """\
pub mod model;
mod parse;
#[cfg(unix)]
#[path = "sys/linux.rs"]
mod platform;
#[cfg(not(unix))]
#[path = "sys/other.rs"]
mod platform;
pub mod outer {
    pub mod nested;
    pub fn ratio() {}
}
cfg_net! {
    mod net;
    pub fn connect() { net::dial(); } // => net.dial
}
pub use model::*;
pub use parse::parse;
pub fn ratio() { platform::page_size(); } // => linux.page_size other.page_size
""",
    "core/src/net.rs": "pub fn dial() {}\n",
    "core/src/parse.rs": "pub fn parse() -> crate::Log { crate::Log::new() }\n",
    "core/src/sys/linux.rs": "pub fn page_size() { super::connect() } // => demo_core.connect\n",
    "core/src/sys/other.rs": "pub fn page_size() {}\n",
    "core/src/outer/nested.rs": """\
fn ratio() {}
fn run() { super::ratio(); } // => outer.ratio
mod tests {
    use super::*;
    fn run() {
        ratio(); // => nested.ratio
        super::super::ratio(); // => outer.ratio
    }
}
""",
    "core/src/model.rs": """\
use std::ops::Deref;
#[derive(Clone, Default)]
pub struct Log { pub level: u8 }
pub struct Pipe;
pub struct Wrapper(pub Log);
pub struct Holder { pub log: Log }
pub struct Logs;
pub enum Event { Logged(u8, Log), Piped { sink: Pipe } }
pub type Result<T> = std::result::Result<T, Pipe>;
pub trait Sink { fn send(&self); }
pub trait Describe { fn describe(&self) {} }
impl<T> Describe for T {}
pub trait Share { fn share(&self); }
impl Share for std::rc::Rc<Log> { fn share(&self) {} }
fn share_both(log: std::rc::Rc<Log>, item: &dyn Share) {
    log.share(); // => Rc.share:unresolved Share.share:unresolved
    item.share(); // => Rc.share:dispatch Share.share
}
impl Log {
    pub fn new() -> Self { Self { level: 0 } } // => Log.level
    pub fn open() -> Result<Self> { Ok(Self::new()) }
    pub fn flush(&self) {}
}
impl Pipe { pub fn flush(&self) {} }
impl Holder { pub fn log(&self) -> Pipe { Pipe } }
impl Sink for Log { fn send(&self) { self.flush() } } // => Log.flush
impl From<u8> for Pipe {
    fn from(_: u8) -> Self { Pipe }
}
impl From<u16> for Pipe { fn from(_: u16) -> Self { Pipe } }
impl Deref for Wrapper {
    type Target = Log;
    fn deref(&self) -> &Log { &self.0 }
}
impl Iterator for Logs {
    type Item = Log;
    fn next(&mut self) -> Option<Log> { None }
}
""",
    "app/Cargo.toml": '[package]\nname = "app"\n[dependencies]\nengine = { package = "demo-core", path = "../core" }\n',
    "app/src/main.rs": """\
use engine::{self, model::{Event::{self, *}, Log as Journal}, parse, Describe, Holder, Logs, Pipe, Sink, Wrapper};
use std::{collections::HashMap, sync::{Arc, Mutex}};
const LIMIT: u8 = 1;

fn receivers(shared: Arc<Mutex<Journal>>, by_name: HashMap<Pipe, Box<Journal>>, holder: Holder, wrapper: Wrapper) {
    Journal::open()?.flush(); // => Log.flush
    parse().clone().flush(); // => Log.flush parse.parse
    Journal::default().flush(); // => Log.flush
    shared.lock().unwrap().flush(); // => Log.flush
    for (pipe, log) in by_name.iter() {
        pipe.flush(); // => Pipe.flush
        log.flush(); // => Log.flush
    }
    Pipe::from(1u8); // => Pipe.from
    holder.log.flush(); // => Log.flush
    holder.log().flush(); // => Pipe.flush
    wrapper.flush(); // => Log.flush
    wrapper.0.flush(); // => Log.flush
    Logs.for_each(|log| log.flush()); // => Log.flush
    let mut logs = Vec::new();
    logs.flush();
    logs[0].flush(); // => Log.flush:unresolved Pipe.flush:unresolved
    "1".parse().unwrap().flush(); // => Log.flush:unresolved Pipe.flush:unresolved
}

fn patterns(event: Event, log: Option<Journal>, pair: (Pipe, Journal)) {
    match event {
        Logged(_, log) => log.flush(), // => Log.flush
        Event::Piped { sink } => sink.flush(), // => Pipe.flush Event.Piped.sink
    }
    if let Err(pipe) = Journal::open() { pipe.flush() } // => Log.flush:unresolved Pipe.flush:unresolved
    Journal::open().map(|log| log.flush()); // => Log.flush
    let Some(log) = log else { return };
    log.flush(); // => Log.flush
    let Journal { level, .. } = log; // => Log.level
    let (log, _) = pair;
    log.flush(); // => Pipe.flush
}

fn traits<S>(sink: S, boxed: Box<dyn Sink + Send>, log: Journal) where S: Sink + Clone {
    sink.send(); // => Sink.send Log.send:dispatch
    boxed.send(); // => Sink.send Log.send:dispatch
    Sink::send(&log); // => Sink.send Log.send:dispatch
    log.send(); // => Log.send Sink.send:override
    log.describe(); // => Describe.describe:unresolved
}

fn macros(log: Journal, pipe: Pipe) {
    assert_eq!(log.flush(), (), "{LIMIT}"); // => Log.flush main.LIMIT
    convert!(Logged(ref bound) => { bound.flush() }); // => Log.flush:unresolved Pipe.flush:unresolved
    vec![log].get(1..).unwrap().flush(); // => Log.flush:unresolved Pipe.flush:unresolved
    vec![pipe][0].flush(); // => Pipe.flush
    select! { item = log.flush() => { // => Log.flush
        item.flush() // => Log.flush:unresolved Pipe.flush:unresolved
    } }
}
macro_rules! flush_it { ($target:expr) => { $target.flush() }; } // => Log.flush:unresolved Pipe.flush:unresolved
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_references_match_markers(session, name):
    assert find_reference_rows(session, name) == EXPECTED_ROWS[name]


@pytest.mark.parametrize(("base", "expected"), [("Sink", ["Log"]), ("From", ["Pipe"]), ("Default", ["Log"])])
def test_subclasses_count_each_type_once(session, base, expected):
    assert session.evaluate_json(f"[row.name for row in find_subclasses({base!r})]") == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("core/src/sys/other.rs", ["core/src/lib.rs"]),
        ("core/src/outer/nested.rs", ["core/src/lib.rs"]),
        ("core/src/net.rs", ["core/src/lib.rs"]),
        ("core/src/model.rs", ["app/src/main.rs", "core/src/lib.rs"]),
    ],
)
def test_importers_follow_the_module_tree(session, path, expected):
    assert session.evaluate_json(f"sorted({{row.file for row in importers({path!r})}})") == expected


def test_imports_are_reported_as_written(session):
    assert session.evaluate_json("[row.module for row in imports('core/src/outer/nested.rs')]") == ["super"]


def test_call_is_only_possible_for_one_of_several_implementations(session):
    lines = FILES["core/src/model.rs"].split("\n")
    line_number = next(number for number, line in enumerate(lines, 1) if "fn from(_: u8)" in line)
    rows = session.evaluate_json(f"[row.get('via') for row in find_references('core/src/model.rs:{line_number}')]")
    assert rows == ["dispatch"]
