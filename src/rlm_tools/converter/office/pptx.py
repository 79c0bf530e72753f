"""Extracts the text of a PPTX file.

MarkItDown converts text shapes, tables and notes, so other text is first rewritten as text shapes on its slide.
"""

import re
from collections.abc import Iterator

from lxml import etree
from markitdown.converters import PptxConverter

from rlm_tools.common.formatting import join_truncated
from rlm_tools.converter.office import drawings
from rlm_tools.converter.office.markdown import convert_to_markdown, has_only_images
from rlm_tools.converter.office.package import (
    Element,
    Package,
    get_relationship_id,
    replace_element,
    resolve_alternate_content,
)

_DRAWING_NAMESPACE = "http://schemas.openxmlformats.org/drawingml/2006/main"
_TEXT_SHAPE_XML = f"""
<p:sp xmlns:p="http://schemas.openxmlformats.org/presentationml/2006/main" xmlns:a="{_DRAWING_NAMESPACE}">
  <p:nvSpPr><p:cNvPr id="0" name=""/><p:cNvSpPr txBox="1"/><p:nvPr/></p:nvSpPr>
  <p:spPr><a:xfrm><a:off x="0" y="27273042316900"/><a:ext cx="0" cy="0"/></a:xfrm></p:spPr>
  <p:txBody><a:bodyPr/></p:txBody>
</p:sp>
"""  # MarkItDown sorts shapes by position, so the maximum y coordinate puts this shape last.


def extract_text(data: bytes, omissions: list[str]) -> Iterator[str]:
    package = Package(data, omissions)
    main_part = package.find_main_part()
    relationships = package.read_relationships(main_part)
    visited_templates: set[str] = set()
    for slide_id in package.parse_part(main_part).iterfind("{*}sldIdLst/{*}sldId"):
        _flatten_slide(package, relationships[get_relationship_id(slide_id)].part_name, visited_templates)
    markdown = convert_to_markdown(PptxConverter(), package)  # type: ignore[no-untyped-call]
    slides = re.split(r"(?m)^<!-- Slide number: \d+ -->$", markdown)[1:]
    if slide_numbers := [number for number, slide in enumerate(slides, 1) if has_only_images(slide)]:
        omissions.append(f"slide {join_truncated(slide_numbers, 8)}: only images, and there is no OCR")
    yield markdown


def _flatten_slide(package: Package, part_name: str, visited_templates: set[str]) -> None:
    root = package.parse_part(part_name)
    relationships = package.read_relationships(part_name)
    package.report_embedded_objects(part_name)
    resolve_alternate_content(root)
    for properties in root.iter("{*}cNvSpPr"):
        properties.set("txBox", "1")  # python-pptx raises for a shape that has no geometry and is not a text box.
    for equation in root.findall(".//{*}p/{*}m"):
        replace_element(equation, [_create_run("".join(text.text or "" for text in equation.iter("{*}t")))])
    for frame in list(root.iter("{*}graphicFrame")):
        if lines := drawings.read_graphic(package, relationships, frame):
            replace_element(frame, [_create_text_shape(lines, frame.find("{*}xfrm/{*}off"))])
    trailing_lines = [
        *_read_template_text(package, part_name, visited_templates),
        *(f"<!-- Comment --> {' '.join(text.split())}" for text in _read_comments(package, part_name)),
    ]
    if trailing_lines:
        root.find("{*}cSld/{*}spTree").append(_create_text_shape(trailing_lines, None))
    package.replace_part(part_name, root)


def _read_template_text(package: Package, part_name: str, visited_templates: set[str]) -> Iterator[str]:
    """Yield the fixed text of the layout and master of `part_name`, on the first slide that uses each."""
    for template_part in package.find_related_parts(part_name, "slideLayout", "slideMaster"):
        if template_part in visited_templates:
            continue
        visited_templates.add(template_part)
        root = package.parse_part(template_part)
        resolve_alternate_content(root)
        for shape in root.iter("{*}sp"):
            if shape.find(".//{*}ph") is None:  # The prompt text of a placeholder is not shown on slides.
                yield from (f"<!-- Layout --> {text}" for text in drawings.read_paragraphs(shape))
        if root.tag.endswith("}sldLayout"):
            yield from _read_template_text(package, template_part, visited_templates)


def _read_comments(package: Package, part_name: str) -> Iterator[str]:
    for comments_part in package.find_related_parts(part_name, "comments"):
        root = package.parse_part(comments_part)
        yield from (element.text or "" for element in root.iterfind("{*}cm/{*}text"))
        yield from drawings.read_paragraphs(root)  # Threaded comments and their replies.


def _create_text_shape(lines: list[str], offset: Element | None) -> Element:
    shape = etree.fromstring(_TEXT_SHAPE_XML)
    if offset is not None:
        shape.find(".//{*}off").attrib.update(offset.attrib)
    body = shape.find("{*}txBody")
    for line in lines:
        etree.SubElement(body, etree.QName(_DRAWING_NAMESPACE, "p")).append(_create_run(line))
    return shape


def _create_run(text: str) -> Element:
    run = etree.Element(etree.QName(_DRAWING_NAMESPACE, "r"))
    etree.SubElement(run, etree.QName(_DRAWING_NAMESPACE, "t")).text = text
    return run
