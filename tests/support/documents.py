"""Builds documents with real writer libraries, and adds the parts that those libraries cannot write."""

import io
import zipfile

import docx
import openpyxl
import pptx
from fpdf import FPDF
from PIL import Image

from rlm_tools.converter.__main__ import convert_document

OFFICE_RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def convert_to_text(extension, data):
    result = convert_document(extension, data)
    assert result.text is not None, result.omission_reason
    return result.text.decode()


def create_image():
    stream = io.BytesIO()
    Image.effect_noise((40, 40), 50).save(stream, "PNG")
    return io.BytesIO(stream.getvalue())


def serialize_document(document):
    stream = io.BytesIO()
    document.save(stream)
    return stream.getvalue()


def edit_archive(data, replacements=(), additions=None):
    """Apply each (member name, old, new) in `replacements`, and add the members in `additions`."""
    source = zipfile.ZipFile(io.BytesIO(data))
    members = {name: source.read(name) for name in source.namelist()}
    for name, old, new in replacements:
        assert old.encode() in members[name]
        members[name] = members[name].replace(old.encode(), new.encode())
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (members | (additions or {})).items():
            archive.writestr(name, content)
    return stream.getvalue()


def add_related_part(data, source_part, kind, part_name, content):
    """Add `part_name` and a relationship to it from `source_part`, whose id is `kind`."""
    directory, _, file_name = source_part.rpartition("/")
    relationship = f'<Relationship Id="{kind}" Type="{OFFICE_RELATIONSHIPS}/{kind}" Target="/{part_name}"/>'
    replacement = (f"{directory}/_rels/{file_name}.rels", "</Relationships>", relationship + "</Relationships>")
    return edit_archive(data, [replacement], {part_name: content})


def create_pdf(*pages, **encryption):
    """A page of None is a scanned image."""
    document = FPDF()
    if encryption:
        document.set_encryption(**encryption)
    document.set_font("helvetica")
    for page in pages:
        document.add_page()
        if page is None:
            document.image(create_image(), w=190)
        else:
            document.multi_cell(0, 8, page)
    return bytes(document.output())


def create_docx(*paragraphs):
    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    return serialize_document(document)


def create_pptx(title, body, notes=""):
    presentation = pptx.Presentation()
    slide = presentation.slides.add_slide(presentation.slide_layouts[1])
    slide.shapes.title.text = title
    slide.placeholders[1].text = body
    slide.notes_slide.notes_text_frame.text = notes
    return serialize_document(presentation)


def create_xlsx(**rows_by_sheet):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return serialize_document(workbook)


def create_annotated_pdf(*annotations, appearance="", has_form=True):
    """Build a one-page PDF. Object 6 is an appearance stream that draws `appearance`."""

    def format_stream(text, entries=""):
        content = f"BT /F 12 Tf 2 5 Td ({text}) Tj ET"
        return f"<< {entries} /Resources {resources} /Length {len(content)} >>\nstream\n{content}\nendstream"

    resources = "<< /Font << /F 5 0 R >> >>"
    references = " ".join(f"{7 + index} 0 R" for index in range(len(annotations)))
    form = f"/AcroForm << /Fields [{references}] /DR {resources} /DA (/F 12 Tf 0 g) >>" if has_form else ""
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {form} >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Resources {resources} /Contents 4 0 R"
        f" /Annots [{references}] >>",
        format_stream("Page text"),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        format_stream(appearance, "/Type /XObject /Subtype /Form /BBox [0 0 300 20]"),
        *(f"<< /Type /Annot /Rect [100 100 400 120] {annotation} >>" for annotation in annotations),
    ]
    text = "%PDF-1.7\n"
    cross_references = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for object_number, body in enumerate(objects, 1):
        cross_references += f"{len(text):010} 00000 n \n"
        text += f"{object_number} 0 obj\n{body}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(text)}\n%%EOF\n"
    return (text + cross_references + trailer).encode()
