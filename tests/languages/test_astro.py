from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_locations, find_reference_rows

FILES = {
    "lib.ts": "export function format() {}\nexport function track() {}\n",
    "Card.astro": "<article><slot /></article>\n",
    "pages/blog.astro": """\
---
import Card from "../Card.astro"
import { format } from "../lib"
interface Props { posts: string[] }
function unusedHelper() {}
const title = format() // => lib.format
---
<Card {title} class:list={[format()]} /> // => Card.Card blog.title lib.format
<a href=`/${title}`>format</a> // => blog.title
{Astro.props.posts.map((format) => (
  <Card name={format}>It's <!-- {title} --> here</Card> // => Card.Card
))}
<pre is:raw>{format()}</pre>
<script>
  import { track } from "../lib"
  track() // => lib.track
</script>
""",
}


def test_frontmatter_template_and_scripts_are_resolved(open_session):
    session = open_session(FILES)
    for name, expected_rows in parse_reference_markers(FILES).items():
        assert find_reference_rows(session, name) == expected_rows, name
    assert find_locations(session, "importers('Card.astro')") == ["blog.astro:2"]
    assert find_locations(session, "find_unused()") == ["blog.astro:5"]
