"""C: linkage, macros, conditionals, tags and the types of struct members."""

import pytest

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows

FILES = {
    "include/dev/device.h": """\
#ifndef DEVICE_H
#define DEVICE_H
#ifdef __cplusplus
extern "C" {
#endif
#define DEVICE_API
#define RELEASE(device) do { \\
	/* device_open() */ \\
	device_close(device); \\
} while (0)
typedef struct queue queue;
enum mode { MODE_READ, MODE_WRITE };
struct operations {
	int (*read)(int size);
	int class;
};
struct device {
	const struct operations *operations;
	struct limits { int depth; } limits;
	struct { int hits; } counters;
	union { int flags; long raw; };
	queue *pending;
#define DEVICE_BUSY 1
	int link;
};
typedef struct { int depth; } stack_t, *stack_pointer;
extern struct device *default_device;
DEVICE_API struct device *device_open(void); // => DEVICE_API
void device_close(struct device *device);
static inline int device_is_idle(struct device *device) { return !device->flags; } // => device.flags
#ifdef __cplusplus
}
#endif
#endif
""",
    "src/device.c": """\
#include <dev/device.h>
#include "config.h"
struct queue { int depth; };
static DEFINE_MUTEX(device_lock);
static int read_block(int size) { return size; }
static int reset(void) { return 0; }
static const struct operations all_operations[] = {
	{ .read = read_block }, // => operations.read
};
static int orphan(void) { return 0; }
struct device *device_open(void)
{
	struct device *device = default_device;
	reset(); // => src.device.reset
	device->pending->depth++; // => queue.depth
	device->limits.depth = DEVICE_BUSY; // => limits.depth device.DEVICE_BUSY
	device->counters.hits = MODE_WRITE; // => counters.hits mode.MODE_WRITE
	return device;
}
EXPORT_SYMBOL(device_open); // => src.device.device_open
void device_close(struct device *device)
{
#if defined(FAST)
	if (device_is_idle(device)) { // => device.device_is_idle
#else
	if (!device_is_idle(device)) { // => device.device_is_idle:unresolved
#endif
		device->operations->read(1); // => operations.read
	}
}
SYSCALL_DEFINE1(flush, int, descriptor)
{
	lock(&device_lock); // => device.device_lock
}
""",
    "src/config.h": "",
    "tools/config.h": "",
    "tools/main.c": """\
#include "config.h"
#include "dev/device.h"
#include <stdio.h>
static int reset(void) { return 1; }
int main(int count, char **arguments)
{
	stack_pointer stacks[2];
	struct limits limits;
	int read_block = reset();
	int *link = 0;
	puts("device_open()");
	stacks[0]->depth = limits.depth; // => stack_t.depth limits.depth
	device_open()->flags = read_block; // => src.device.device_open device.flags
	default_device->flags = 0; // => device.flags
	for_each_device(item, count) {
		((struct device *)item)->flags = 0; // => device.flags
	}
	container_of(link, struct device, link)->flags = 1; // => device.flags device.link
	RELEASE(default_device); // => RELEASE
	return 0;
}
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_references_match_markers(session, name):
    assert find_reference_rows(session, name) == EXPECTED_ROWS[name]


def test_function_pointer_in_initializer_is_a_value_reference(session):
    rows = session.evaluate_json("find_references('src/device.c:read_block')")
    assert [(row["file"], row["line_number"], row["certain"]) for row in rows] == [("src/device.c", 8, True)]
    assert rows[0]["kind"] != "call"


def test_macro_body_has_references_outside_its_comments(session):
    rows = session.evaluate_json(
        "[(row.line_number, row.kind, row.enclosing) for row in find_references('device_close')]"
    )
    assert rows == [[9, "call", "RELEASE"]]


def test_outline_is_in_source_order_and_macros_are_global(session):
    names = session.evaluate_json("[row.qualified_name for row in outline('include/dev/device.h', depth=3)]")
    assert names[:5] == ["DEVICE_H", "DEVICE_API", "RELEASE", "queue", "mode"]
    assert {"DEVICE_BUSY", "operations.class", "device.counters.hits", "device.raw", "stack_t.depth"} <= set(names)
    for path in FILES:
        assert "does not parse" not in session.run(f"outline({path!r})")


def test_includes_resolve_to_the_nearest_header(session):
    targets = session.evaluate_json("[row.target for row in imports('tools/main.c')]")
    assert targets == ["tools/config.h", "include/dev/device.h", None]


def test_unused_excludes_function_pointers_and_generated_entry_points(session):
    assert session.evaluate_json("[row.name for row in find_unused('src')]") == ["orphan"]
