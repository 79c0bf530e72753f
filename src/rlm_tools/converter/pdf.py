"""Extracts the text of a PDF with PDFium: page content, form fields and annotations."""

import contextlib
import ctypes
import html
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pypdfium2 as pdfium

from rlm_tools.common.formatting import join_truncated
from rlm_tools.errors import UnreadableFileError

_api = pdfium.raw
# Scanners often add a page number or their own name to the image.
_MAX_SCANNED_PAGE_CHARS = 40
_HYPHENATED_WORD_REGEX = re.compile(r"\b(\w+)\ufffe(\w+)")  # PDFium marks a hyphen at a line end with U+FFFE.
_PASSWORD_FIELD_FLAG = 1 << 13
_TEXT_APPEARANCE_SUBTYPES = {
    _api.FPDF_ANNOT_WIDGET,
    _api.FPDF_ANNOT_FREETEXT,
    _api.FPDF_ANNOT_STAMP,
    _api.FPDF_ANNOT_WATERMARK,
}


class _Annotation(NamedTuple):
    label: str
    text: str


def extract_text(data: bytes, omissions: list[str]) -> Iterator[str]:
    page_texts: list[str] = []
    scanned_page_numbers: list[int] = []
    with contextlib.closing(_open_document(data)) as document:
        if document.get_formtype() == _api.FORMTYPE_XFA_FULL:
            omissions.append("the fields of a dynamic XFA form are not read")
        if document.count_attachments():
            omissions.append("attached files are not read")
        document.init_forms()
        for page_index in range(len(document)):
            with contextlib.closing(document[page_index]) as page:
                text = page.get_textpage().get_text_range().strip()
                if len(text) < _MAX_SCANNED_PAGE_CHARS and any(page.get_objects([_api.FPDF_PAGEOBJ_IMAGE])):
                    scanned_page_numbers.append(page_index + 1)
                lines = [line.rstrip() for line in text.splitlines()]
                for annotation in _read_annotations(document, page, page_index):
                    lines.append(" ".join(f"<!-- {annotation.label} --> {annotation.text}".split()))
            page_texts.append("\n".join(lines))
    if not any(page_texts):
        raise UnreadableFileError("; ".join(omissions) or "no text, as in a scan, and there is no OCR")
    if scanned_page_numbers:
        omissions.append(f"page {join_truncated(scanned_page_numbers, 8)}: only images, and there is no OCR")
    pages = (f"<!-- Page {page_number} -->\n{text}" for page_number, text in enumerate(page_texts, 1))
    yield _join_hyphenated_words("\n".join(pages))


def _open_document(data: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (_api.FPDF_ERR_PASSWORD, _api.FPDF_ERR_SECURITY):
            raise UnreadableFileError("encrypted") from None
        raise


def _read_annotations(document: pdfium.PdfDocument, page: pdfium.PdfPage, page_index: int) -> list[_Annotation]:
    """Return the field values and annotation text that a viewer shows. Invalidates the content of `page`."""
    annotations: list[_Annotation] = []
    has_text_appearance = False
    for index in range(_api.FPDFPage_GetAnnotCount(page)):
        handle = _api.FPDFPage_GetAnnot(page, index)
        try:
            subtype = _api.FPDFAnnot_GetSubtype(handle)
            if _api.FPDFAnnot_GetFlags(handle) & (_api.FPDF_ANNOT_FLAG_HIDDEN | _api.FPDF_ANNOT_FLAG_NOVIEW):
                _api.FPDFAnnot_SetFlags(handle, _api.FPDF_ANNOT_FLAG_HIDDEN)  # Flattening ignores NOVIEW.
                continue
            has_text_appearance = has_text_appearance or subtype in _TEXT_APPEARANCE_SUBTYPES
            if subtype == _api.FPDF_ANNOT_WIDGET:
                annotations.append(_read_field(document.formenv, handle))
            elif subtype not in (_api.FPDF_ANNOT_POPUP, _api.FPDF_ANNOT_LINK):  # A popup repeats its parent.
                annotations.append(_Annotation("Annotation", _read_contents(handle)))
        finally:
            _api.FPDFPage_CloseAnnot(handle)
    if has_text_appearance:
        # An appearance can differ from the stored value: a formatted amount, a stamp or a signature.
        stored_texts = "\n".join("".join(annotation.text.split()) for annotation in annotations)
        for text in _read_appearances(document, page, page_index):
            # One character is a check mark from a symbol font.
            if len(re.findall(r"\w", text)) > 1 and "".join(text.split()) not in stored_texts:
                annotations.append(_Annotation("Annotation", text))
    return [annotation for annotation in annotations if annotation.text.strip()]


def _read_contents(handle: Any) -> str:
    if contents := _read_string(_api.FPDFAnnot_GetStringValue, handle, b"Contents"):
        return contents
    rich_text = _read_string(_api.FPDFAnnot_GetStringValue, handle, b"RC")
    return html.unescape(re.sub(r"<[^<>]*>", "", re.sub(r"</p>|<br ?/>", " ", rich_text)))


def _read_field(form: Any, handle: Any) -> _Annotation:
    field_type = _api.FPDFAnnot_GetFormFieldType(form, handle) if form else -1
    if field_type < 0:  # Page merging often leaves widgets without an AcroForm dictionary.
        name = _read_string(_api.FPDFAnnot_GetStringValue, handle, b"T")
        return _Annotation(f"Field {name}", _read_string(_api.FPDFAnnot_GetStringValue, handle, b"V"))
    label = "Field " + _read_string(_api.FPDFAnnot_GetFormFieldName, form, handle)
    value = _read_string(_api.FPDFAnnot_GetFormFieldValue, form, handle)
    match field_type:
        case _api.FPDF_FORMFIELD_CHECKBOX:
            return _Annotation(label, f"[x] {value}" if _api.FPDFAnnot_IsChecked(form, handle) else "[ ]")
        case _api.FPDF_FORMFIELD_RADIOBUTTON:  # Each option is a widget, and only the selected one is reported.
            return _Annotation(label, f"[x] {value}" if _api.FPDFAnnot_IsChecked(form, handle) else "")
        case _api.FPDF_FORMFIELD_COMBOBOX | _api.FPDF_FORMFIELD_LISTBOX:
            selected_options = [
                _read_string(_api.FPDFAnnot_GetOptionLabel, form, handle, index)
                for index in range(_api.FPDFAnnot_GetOptionCount(form, handle))
                if _api.FPDFAnnot_IsOptionSelected(form, handle, index)
            ]
            if not selected_options or value in selected_options:
                return _Annotation(label, ", ".join(selected_options) or value)
            return _Annotation(label, f"{', '.join(selected_options)} [{value}]")
        case _api.FPDF_FORMFIELD_TEXTFIELD if not _api.FPDFAnnot_GetFormFieldFlags(form, handle) & _PASSWORD_FIELD_FLAG:
            return _Annotation(label, value)
    return _Annotation(label, "")


def _read_appearances(document: pdfium.PdfDocument, page: pdfium.PdfPage, page_index: int) -> Iterator[str]:
    """Yield the text drawn by each annotation. PDFium exposes it only after flattening, in memory, into the page."""
    content_object_count = _api.FPDFPage_CountObjects(page)
    if _api.FPDFPage_Flatten(page, _api.FLAT_NORMALDISPLAY) != _api.FLATTEN_SUCCESS:
        return
    with contextlib.closing(document[page_index]) as flattened_page:
        text_page = flattened_page.get_textpage()
        # Flattening appends one form XObject that contains a form XObject for each annotation.
        for container in list(flattened_page.get_objects(max_depth=1))[content_object_count:]:
            for appearance in flattened_page.get_objects([_api.FPDF_PAGEOBJ_FORM], max_depth=1, form=container):
                text_objects = flattened_page.get_objects([_api.FPDF_PAGEOBJ_TEXT], form=appearance, textpage=text_page)
                yield " ".join(text_object.extract() for text_object in text_objects)


def _read_string(getter: Callable[..., int], *arguments: Any) -> str:
    """Call a PDFium `getter` whose last two parameters are a UTF-16 buffer and its size in bytes."""
    byte_count = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(byte_count)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(_api.FPDF_WCHAR)), byte_count)
    return buffer.raw[:-2].decode("utf-16-le", "replace")


def _join_hyphenated_words(text: str) -> str:
    """Remove the line-end hyphen of `imple-mented` and keep that of `non-compete`, judging by the rest of `text`."""
    joined_words = {match[0]: f"{match[1]}{match[2]}".lower() for match in _HYPHENATED_WORD_REGEX.finditer(text)}
    vocabulary = set(re.findall(r"[\w-]+", text.lower())) if joined_words else set()
    known_words = [word for word in joined_words.values() if word in vocabulary]
    uses_hyphenation = 3 * len(known_words) >= len(joined_words)

    def resolve_hyphen(match: re.Match[str]) -> str:
        compound = f"{match[1]}-{match[2]}"
        is_probable_break = uses_hyphenation and match[2].islower() and compound.lower() not in vocabulary
        return match[1] + match[2] if joined_words[match[0]] in vocabulary or is_probable_break else compound

    return _HYPHENATED_WORD_REGEX.sub(resolve_hyphen, text).replace("\ufffe", "-")
