"""Objective-C: messages, properties, categories, protocols, and the other languages that share its extensions."""

import pytest

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows

FILES = {
    "Player.h": """\
#import <Foundation/Foundation.h>
NS_ASSUME_NONNULL_BEGIN
typedef NS_ENUM(NSInteger, PlayerState) { PlayerStateIdle };
@protocol Playable <NSObject>
- (void)play;
@end
// Größe 🎵
@interface Track : NSObject
@property (nonatomic, copy) NSString *title;
- (void)play;
@end
@interface Player : NSObject <Playable>
@property (nonatomic) NSArray<Track *> *tracks;
+ (instancetype)sharedPlayer NS_SWIFT_NAME(shared());
- (Track *)trackAt:(int)index wrapping:(BOOL)wraps;
@end
@interface NSString (Slug)
- (NSString *)slug;
@end
NS_ASSUME_NONNULL_END
""",
    "Player.m": """\
#import "Player.h"
@implementation Track
- (void)play {
    NSLog(@"play é %@", _title); // => Track.title
    [self.title slug]; // => Track.title NSString.slug
}
@end
@implementation Player
static int clamp(int value) { return value; }
- (void)play {
    for (Track *track in self.tracks) [track play]; // => Track.play
    [self.tracks.firstObject play]; // => Track.play
    [self.tracks[0] setTitle:@"a"]; // => Track.title
}
- (Track *)trackAt:(int)index wrapping:(BOOL)wraps {
    clamp(PlayerStateIdle); // => Player.clamp PlayerState.PlayerStateIdle
    return [[Track alloc] init];
}
@end
void start(id<Playable> item, id anything) {
    [item play]; // => Playable.play Player.play:dispatch
    [anything play]; // => Playable.play:unresolved Player.play:unresolved Track.play:unresolved
    [[[Player sharedPlayer] trackAt:0 wrapping:NO] play]; // => Player.trackAt Track.play
    [[[Player alloc] init] play]; // => Player.play Playable.play:override
    run(^(Track *track) { track.title = nil; }); // => Track.title
    SEL action = @selector(trackAt:wrapping:); // => Player.trackAt:unresolved
}
""",
    "Radio.mm": """\
#import "Player.h"
namespace audio { class Buffer { public: void fill(); }; }
@interface Radio : Player
@end
""",
    "plot.m": "% draws a track\nx = render(1);\n",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_references_match_markers(session, name):
    assert find_reference_rows(session, name) == EXPECTED_ROWS[name]


def test_subclasses_include_protocol_adopters(session):
    assert session.evaluate_json("[row.name for row in find_subclasses('Playable')]") == ["Player", "Radio"]


def test_method_is_read_from_the_implementation(session):
    assert session.run("read_symbol('Player.trackAt')").startswith("Player.m:15-18\n")


def test_objective_cpp_has_definitions_of_both_languages(session):
    names = session.evaluate_json("[row.qualified_name for row in outline('Radio.mm')]")
    assert names == ["audio", "audio.Buffer", "audio.Buffer.fill", "Radio"]


def test_import_is_an_include(session):
    assert session.evaluate_json("sorted(row.file for row in importers('Player.h'))") == ["Player.m", "Radio.mm"]


def test_matlab_file_gives_uses_but_no_definitions(session):
    assert session.evaluate_json("[row.line_number for row in find_references('render')]") == [2]
    assert session.evaluate_json("find_references('draws')") == []


def test_find_pattern_names_the_unsupported_language(session):
    assert "does not support Objective-C" in session.run_failing("find_pattern('f($X)', 'objective-c')")
