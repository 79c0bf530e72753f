import pytest

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_locations, find_reference_rows

FILES = {
    "lib/store.rb": """\
module Flushing
  def flush; end
  def flush_later = schedule # // => Store.schedule:dispatch Timer.schedule:unresolved
end
class Store < Vendor::Base
  include Flushing
  attr_accessor :title
  attr_reader :cache
  def initialize(size:)
    @cache = Cache.new
  end
  def self.open = new(size: 1) # // => Store.initialize
  def schedule; end
  def persist
    flush # // => Flushing.flush
    cache.persist # // => Cache.persist
  end
  def ready?; end
  def ready; end
  def owner=(value); end
  alias write persist # // => Store.persist
end
class Timer
  def schedule; end
end
class Cache
  def persist; end
end
class DiskStore < Store
  def persist = super # // => Store.persist
end
class String
  def slugify; end
end
""",
    "lib/store_reopened.rb": "class Store\n  class << self\n    def purge; end\n  end\nend\n",
    "lib/usage.rb": """\
require "store"
require_relative "errors"
require File.expand_path("../store_reopened", __FILE__)
require "json"
store = Store.open
store.persist # // => Store.persist
Store.new(size: 2).persist # // => Store.initialize Store.persist
Store.purge # // => Store.purge
store.send(:persist) # // => Store.persist
store.cache&.persist # // => Cache.persist
[Cache.new].each(&:persist) # // => Cache.persist
[Cache.new].each { |item| item.persist } # // => Cache.persist
store.title = "a".slugify # // => Store.title String.slugify
store.title += "b" # // => Store.title
store.owner = store.ready?
store.ready # // => Store.ready
Rails.cache.fetch(:key).persist # // => Store.persist:unresolved Cache.persist:unresolved
Tempfile.new.persist
persist = options[:persist]
def run_later = persist # // => Store.persist:unresolved Cache.persist:unresolved
class Printer
  def print_page; end
  def run = print_page # // => Printer.print_page
  class Job < Vendor::Job
    def perform = print_page
  end
end
class Report < Vendor::Report
  def build
    persist
    Dsl.define { persist } # // => Store.persist:unresolved Cache.persist:unresolved
  end
end
""",
    "lib/errors.rb": """\
class AppError < StandardError; end
NotFound = Class.new(AppError)
Point = Struct.new(:x, :y) do
  def norm; end
end
handler = Class.new(NotFound) { def retry_later; end }
Cache.prepend(Flushing)
""",
    "app/models/story.rb": """\
class Story < ActiveRecord::Base
  belongs_to :author, class_name: "Account"
  has_many :story_votes
  before_save :normalize, if: :changed? # // => Story.normalize
  scope :recent, -> { order(:created_at) }
  delegate :nickname, to: :author, prefix: true # // => Account.nickname
  def editable?; end
  def publish; end
  private
  def normalize; end
end
""",
    "app/models/story_vote.rb": "class StoryVote < ActiveRecord::Base\n  def publish; end\nend\n",
    "app/models/account.rb": "class Account\n  def nickname; end\nend\n",
    "app/models/admin/account.rb": "class Admin::Account\n  def nickname; end\nend\n",
    "app/models/admin/audit.rb": """\
module Admin
  class Audit
    def call = Account.new.nickname # // => Admin.Account.nickname
  end
end
""",
    "app/models/admin/export.rb": "module Admin\n  class Export; end\nend\n",
    "app/controllers/admin/stories_controller.rb": """\
class Admin::StoriesController < ActionController::Base
  def show
    Story.find(1).publish # // => Story.publish
    Account.new.nickname # // => Account.nickname
    ::Admin::Account.new.nickname # // => Admin.Account.nickname
    render :show
  end
end
""",
    "app/lib/processors.rb": """\
class GifEncoder; end
class CsvImporter; end
PROCESSORS = [:gif_encoder, "#{format}Importer".constantize]
""",
    "app/helpers/stories_helper.rb": """\
module StoriesHelper
  def format_title; end
  def format_byline; end
  def format_nothing; end
end
""",
    "app/views/admin/stories/show.html.erb": """\
<p>It's editable? format_title</p>
<%# story.editable? %><%% story.editable? %>
<% if story.editable? # a comment %>é<%= format_title -%>
<% end %>
<%= render "form" %>
""",
    "app/views/admin/stories/_form.html.erb": "<%= Admin::Audit.new %>\n",
    "app/views/admin/stories/index.html.haml": "%p= format_byline\n#footer= format_byline\n-# format_byline\n",
    "spec/story_spec.rb": """\
RSpec.describe Story do
  let(:schedule) { 1 }
  it "publishes" do
    expect(schedule).to eq 1
  end
end
""",
    "Rakefile": "def build_assets; end\n",
    "Gemfile": "gem 'rails' if build_assets\n",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_references_match_markers(session, name):
    target = f"app/models/account.rb:{name}" if name == "Account.nickname" else name
    assert find_reference_rows(session, target) == EXPECTED_ROWS[name]


def test_suffix_is_part_of_a_method_name(session):
    assert find_locations(session, "find_references('ready')") == ["usage.rb:16"]
    assert find_locations(session, "find_references('ready?')") == ["usage.rb:15"]
    assert find_locations(session, "find_references('Store#owner=')") == ["usage.rb:15"]


def test_macros_and_class_factories_define_members(session):
    def get_outline(path):
        return session.evaluate_json(f"[f'{{row.kind}} {{row.qualified_name}}' for row in outline({path!r})]")

    assert get_outline("app/models/story.rb")[:5] == [
        "class Story",
        "property Story.author",
        "property Story.story_votes",
        "method Story.recent",
        "property Story.author_nickname",
    ]
    assert get_outline("lib/errors.rb")[1:6] == [
        "class NotFound",
        "class Point",
        "property Point.x",
        "property Point.y",
        "method Point.norm",
    ]
    assert get_outline("spec/story_spec.rb") == ["test Story", "variable Story.schedule", "test Story.publishes"]


def test_subclasses_include_mixins_and_class_factories(session):
    assert find_locations(session, "find_subclasses('AppError')") == ["errors.rb:2", "errors.rb:6"]
    assert find_locations(session, "find_subclasses('Flushing')") == ["errors.rb:7", "store.rb:29", "store.rb:5"]
    assert find_locations(session, "find_subclasses('ActiveRecord::Base')") == ["story.rb:1", "story_vote.rb:1"]


def test_requires_resolve_to_files(session):
    targets = session.evaluate_json("[row.target for row in imports('lib/usage.rb')]")
    assert targets == ["lib/store.rb", "lib/errors.rb", "lib/store_reopened.rb", None]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("app/models/account.rb", ["stories_controller.rb:4", "story.rb:2"]),
        ("app/models/admin/account.rb", ["audit.rb:3", "stories_controller.rb:5"]),
        ("app/models/admin/audit.rb", ["_form.html.erb:1"]),
        ("app/models/admin/export.rb", []),
        ("app/models/story_vote.rb", ["story.rb:3"]),
        ("app/views/admin/stories/_form.html.erb", ["show.html.erb:5"]),
        ("app/views/admin/stories/show.html.erb", ["stories_controller.rb:6"]),
    ],
)
def test_importers_include_autoloaded_constants_and_rendered_views(session, path, expected):
    assert find_locations(session, f"importers({path!r})") == expected


def test_only_the_code_in_erb_tags_is_parsed(session):
    assert find_locations(session, "find_references('editable?')") == ["show.html.erb:3"]
    assert find_locations(session, "find_references('format_title')") == ["show.html.erb:3"]


def test_haml_gives_possible_rows(session):
    assert find_reference_rows(session, "StoriesHelper.format_byline") == [
        ["app/views/admin/stories/index.html.haml", line_number, "unparsed"] for line_number in (1, 2)
    ]


def test_files_without_an_extension_are_parsed(session):
    assert find_locations(session, "find_definition('build_assets')") == ["Rakefile:1"]
    assert find_locations(session, "find_references('build_assets')") == ["Gemfile:1"]


def test_actions_callbacks_and_helpers_in_views_are_not_unused(session):
    assert session.evaluate_json("[row.name for row in find_unused('app')]") == ["format_nothing", "Export"]
