import pytest
from fpdf import FPDF

from rlm_tools.converter.__main__ import convert_document
from tests.support.documents import convert_to_text, create_annotated_pdf, create_pdf

WIDGET = "/Subtype /Widget"
CHECK_MARKS = "/AP << /N << /Yes 6 0 R /Off 6 0 R >> >>"


@pytest.mark.parametrize(
    ("annotation", "appearance", "expected_lines"),
    [
        (f"{WIDGET} /FT /Tx /T (a) /V (Ada King) /AP << /N 6 0 R >>", "Ada King", ["<!-- Field a --> Ada King"]),
        (f"{WIDGET} /FT /Tx /T (a) /V <FEFF0141006F000D0064017A> /Ff 4096", "", ["<!-- Field a --> Ło dź"]),
        (f"{WIDGET} /Parent << /FT /Tx /T (a) /V (inherited) >>", "", ["<!-- Field a --> inherited"]),
        (
            f"{WIDGET} /FT /Tx /T (a) /V (1200) /AP << /N 6 0 R >>",
            "$1,200.00",
            ["<!-- Field a --> 1200", "<!-- Annotation --> $1,200.00"],
        ),
        (
            f"{WIDGET} /FT /Ch /Ff 131072 /T (a) /V (PT) /Opt [[(ES) (Spain)] [(PT) (Portugal)]]",
            "",
            ["<!-- Field a --> Portugal [PT]"],
        ),
        (
            f"{WIDGET} /FT /Ch /Ff 2097152 /T (a) /V [(red) (blue)] /Opt [(red) (green) (blue)]",
            "",
            ["<!-- Field a --> red, blue", "<!-- Annotation --> red green blue"],
        ),
        (f"{WIDGET} /FT /Btn /T (a) /V /Yes /AS /Yes {CHECK_MARKS}", "4", ["<!-- Field a --> [x] Yes"]),
        (f"{WIDGET} /FT /Btn /T (a) /V /Off /AS /Off {CHECK_MARKS}", "", ["<!-- Field a --> [ ]"]),
        (f"{WIDGET} /FT /Btn /Ff 32768 /T (a) /V /Yes /AS /Yes {CHECK_MARKS}", "", ["<!-- Field a --> [x] Yes"]),
        (f"{WIDGET} /FT /Tx /T (a) /V (password) /Ff 8192", "", []),
        (f"{WIDGET} /FT /Tx /T (a) /V (hidden) /F 32 /AP << /N 6 0 R >>", "hidden", []),
        ("/Subtype /FreeText /Contents (40 pounds) /AP << /N 6 0 R >>", "40 pounds", ["<!-- Annotation --> 40 pounds"]),
        ("/Subtype /FreeText /RC (<body><p>R&amp;<b>D</b></p></body>)", "", ["<!-- Annotation --> R&D"]),
        ("/Subtype /Stamp /AP << /N 6 0 R >>", "PAID IN FULL", ["<!-- Annotation --> PAID IN FULL"]),
    ],
)
def test_visible_fields_and_annotations_are_extracted_once(annotation, appearance, expected_lines):
    text = convert_to_text("pdf", create_annotated_pdf(annotation, appearance=appearance))
    assert text.splitlines() == ["<!-- Page 1 -->", "Page text", *expected_lines]


def test_widget_without_acroform_is_extracted():
    data = create_annotated_pdf(f"{WIDGET} /FT /Tx /T (a) /V (orphan)", has_form=False)
    assert "<!-- Field a --> orphan" in convert_to_text("pdf", data)


def test_annotations_from_a_pdf_library_stay_on_their_page_and_attachments_are_reported():
    document = FPDF()
    document.set_font("helvetica")
    document.add_page()
    document.free_text_annotation("Typed in Köln", x=10, y=50, w=80, h=10)
    document.add_page()
    document.text_annotation(10, 10, "Check clause 4")
    document.embed_file(bytes=b"1,2", basename="data.csv")
    result = convert_document("pdf", bytes(document.output()))
    assert result.text.decode().splitlines() == [
        "<!-- Page 1 -->",
        "<!-- Annotation --> Typed in Köln",
        "<!-- Page 2 -->",
        "<!-- Annotation --> Check clause 4",
    ]
    assert result.omission_reason == "attached files are not read"


def test_line_end_hyphen_is_kept_only_in_compounds():
    assert "a non-compete clause" in convert_to_text("pdf", create_pdf("a non-\ncompete clause"))
    text = convert_to_text("pdf", create_pdf("imple-\nmented as implemented, deli-\ncately, February-\nMarch"))
    assert "implemented as implemented, delicately, February-March" in text
