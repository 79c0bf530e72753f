"""Extracts the text of a DOCX file.

MarkItDown converts only paragraphs and tables, so other text is first rewritten as paragraphs at its position.
"""

from collections.abc import Iterator

from lxml import etree
from markitdown.converters import DocxConverter

from rlm_tools.converter.office import drawings
from rlm_tools.converter.office.markdown import convert_to_markdown
from rlm_tools.converter.office.package import (
    Element,
    Package,
    get_local_name,
    replace_element,
    resolve_alternate_content,
)


def extract_text(data: bytes, omissions: list[str]) -> Iterator[str]:
    package = Package(data, omissions)
    main_part = package.find_main_part()
    for part_name in [main_part, *package.find_related_parts(main_part, "footnotes", "endnotes", "comments")]:
        package.replace_part(part_name, _flatten_part(package, part_name))
    yield convert_to_markdown(DocxConverter(), package)  # type: ignore[no-untyped-call]
    for kind in ("footer", "header"):
        for part_name in sorted(package.find_related_parts(main_part, kind)):
            for text in drawings.read_paragraphs(_flatten_part(package, part_name)):
                yield f"<!-- {kind.title()} --> {text}"


def _flatten_part(package: Package, part_name: str) -> Element:
    """Return the part with text boxes, SmartArt, charts and WordArt as paragraphs after the one that anchors them."""
    root = package.parse_part(part_name)
    relationships = package.read_relationships(part_name)
    package.report_embedded_objects(part_name)
    resolve_alternate_content(root)
    for wrapper in list(root.iter("{*}fldSimple", "{*}dir", "{*}bdo")):
        replace_element(wrapper, list(wrapper))
    for ruby in list(root.iter("{*}ruby")):
        replace_element(ruby, ruby.findall("{*}rubyBase//{*}t"))
    # In reverse, so that inserting directly after the anchor preserves the order, and nested boxes move first.
    for element in reversed(list(root.iter("{*}txbxContent", "{*}graphicData", "{*}textpath"))):
        anchor = next(element.iterancestors("{*}p"), None)
        if anchor is None:
            continue
        match get_local_name(element):
            case "txbxContent":
                blocks = list(element)
            case "textpath":
                blocks = [_create_paragraph(anchor, element.get("string", ""))]
            case _:
                lines = drawings.read_graphic(package, relationships, element)
                blocks = [_create_paragraph(anchor, line) for line in lines]
                etree.strip_elements(element, "{*}relIds", "{*}chart")  # An enclosing group must not repeat them.
        for block in reversed(blocks):
            anchor.addnext(block)
    return root


def _create_paragraph(anchor: Element, text: str) -> Element:
    namespace = etree.QName(anchor).namespace
    paragraph = anchor.makeelement(anchor.tag, nsmap={anchor.prefix: namespace})
    run = etree.SubElement(paragraph, etree.QName(namespace, "r"))
    etree.SubElement(run, etree.QName(namespace, "t")).text = text
    return paragraph
