import datetime
import io
import zipfile

import docx
import openpyxl
import pptx
import xlsxwriter
from openpyxl.comments import Comment
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from rlm_tools.converter.__main__ import convert_document
from tests.support.documents import (
    OFFICE_RELATIONSHIPS,
    add_related_part,
    convert_to_text,
    create_docx,
    create_image,
    create_pptx,
    create_xlsx,
    edit_archive,
    serialize_document,
)

NAMESPACES = (
    f'xmlns:r="{OFFICE_RELATIONSHIPS}" xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main" '
    'xmlns:dgm="http://schemas.openxmlformats.org/drawingml/2006/diagram" '
    'xmlns:c="http://schemas.openxmlformats.org/drawingml/2006/chart" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" '
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
)
PARAGRAPH_XML = "<a:p><a:r><a:t>{}</a:t></a:r><a:r><a:t>{}</a:t></a:r></a:p>"
SMARTART_XML = f"<dgm:dataModel {NAMESPACES}><dgm:t>{PARAGRAPH_XML.format('Sign con', 'tract')}</dgm:t></dgm:dataModel>"
GRAPHIC_XML = f"<a:graphic {NAMESPACES}><a:graphicData>{{}}</a:graphicData></a:graphic>"
SMARTART_REFERENCE_XML = '<dgm:relIds r:dm="diagramData"/>'
SLIDE_PART = "ppt/slides/slide1.xml"
DOCUMENT_PART = "word/document.xml"
SHEET_PART = "xl/worksheets/sheet1.xml"
DATE = datetime.datetime(2024, 3, 1)
NUMBER_FORMAT_CASES = [
    (0.125, "0.0%", "12.5% [0.125]"),
    (501, "00000", "00501 [501]"),
    (1234567.891, "#,##0.00", "1,234,567.89 [1234567.891]"),
    (-1200, '"$"#,##0_);[Red]("$"#,##0)', "($1,200) [-1200]"),
    (1200, "#,##0.00\\ [$€-407]", "1,200.00 € [1200]"),
    (1200, 44, "$1,200.00 [1200]"),
    (5551234567, "(000) 000-0000", "(555) 123-4567 [5551234567]"),
    (7, "0", "7"),
    (7, ";;;", "7"),
    (1e300, "0.00", "1e+300"),
    ("text", "0.00", "text"),
    (DATE, 14, "3/1/2024 [2024-03-01]"),
    (DATE, "dd.mm.yyyy", "01.03.2024 [2024-03-01]"),
    (DATE, "mmmm d, yyyy", "March 1, 2024 [2024-03-01]"),
    (DATE, "yyyy-mm-dd", "2024-03-01"),
    (datetime.time(14, 5), "h:mm AM/PM", "2:05 PM [14:05:00]"),
    (1.25, "[h]:mm", "30:00 [1 day, 6:00:00]"),
]


def create_chart_presentation():
    presentation = pptx.Presentation()
    shapes = presentation.slides.add_slide(presentation.slide_layouts[6]).shapes
    chart_data = CategoryChartData(number_format="0%")
    chart_data.categories = ["North", "South"]
    chart_data.add_series("Share", [0.25, 0.75])
    chart = shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, 0, 0, 900, 900, chart_data).chart
    chart.chart_title.text_frame.text = "Market split"
    chart.value_axis.axis_title.text_frame.text = "Of revenue"
    return presentation


def assert_each_occurs_once(text, *phrases):
    assert {phrase: text.count(phrase) for phrase in phrases} == dict.fromkeys(phrases, 1), text


def test_xlsx_values_and_row_numbers_are_preserved():
    rows = [["007", 1234567.891, "NA", None, "a_b|c\nd"], [], [datetime.date(2024, 3, 1), 0.1 + 0.2, 0, "=B1*2"]]
    data = create_xlsx(First=rows, Second=[[True]])
    expected = "## First\nrow 1 | 007 | 1234567.891 | NA |  | a_b\\|c d\nrow 3 | 2024-03-01 | 0.3 | 0 | {}\n"
    assert convert_to_text("xlsx", data) == expected.format("=B1*2") + "## Second\nrow 1 | True\n"
    cached_result = (SHEET_PART, "</f><v></v>", "</f><v>42</v>")
    wrong_dimensions = (SHEET_PART, 'ref="A1:E3"', 'ref="A1"')
    assert convert_to_text("xlsx", edit_archive(data, [cached_result, wrong_dimensions])).startswith(
        expected.format(42)
    )


def test_xlsx_cells_have_displayed_and_stored_values():
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as workbook:
        sheet = workbook.add_worksheet()
        for row_index, (value, number_format, _) in enumerate(NUMBER_FORMAT_CASES):
            sheet.write(row_index, 0, value, workbook.add_format({"num_format": number_format}))
        sheet.write_formula(len(NUMBER_FORMAT_CASES), 0, "=1/2", workbook.add_format({"num_format": "0%"}), 0.5)
    cells = [line.partition(" | ")[2] for line in convert_to_text("xlsx", stream.getvalue()).splitlines()[1:]]
    assert cells == [*(expected for _, _, expected in NUMBER_FORMAT_CASES), "50% [0.5]"]


def test_xlsx_notes_shapes_charts_and_headers_follow_their_sheet():
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as workbook:
        sheet = workbook.add_worksheet("Data")
        sheet.write_row(0, 0, ["Rent", 900])
        sheet.write_comment("D9", "Ask the\nlandlord")
        sheet.insert_textbox("F2", "Draft figures")
        sheet.set_header('&L&"Arial,Bold"&12R&&D only&R&P')
        chart = workbook.add_chart({"type": "bar"})
        chart.add_series({"name": "Planned", "categories": "=Data!A1:A1", "values": "=Data!B1:B1"})
        chart.set_title({"name": "Costs by month"})
        workbook.add_chartsheet("Plot").set_chart(chart)
    assert convert_to_text("xlsx", stream.getvalue()).splitlines() == [
        "## Data",
        "row 1 | Rent | 900",
        "<!-- Note D9 --> Ask the landlord",
        "<!-- Shape --> Draft figures",
        "<!-- Header --> R&D only",
        "## Plot",
        "<!-- Chart --> Costs by month",
        "<!-- Chart --> Planned",
    ]


def test_xlsx_threaded_comments_replace_their_legacy_note():
    workbook = openpyxl.Workbook()
    workbook.active["A1"].comment = Comment("[Threaded comment] Why so high?", "tc={1}")
    workbook.active["B2"].comment = Comment("Plain note", "Ada")
    comments = [f'<threadedComment ref="A1"><text>{text}</text></threadedComment>' for text in ("Why so high?", "Tax")]
    xml = f"<ThreadedComments>{''.join(comments)}</ThreadedComments>"
    data = add_related_part(serialize_document(workbook), SHEET_PART, "threadedComment", "xl/threads.xml", xml)
    assert convert_to_text("xlsx", data).splitlines()[1:] == [
        "<!-- Comment A1 --> Why so high?",
        "<!-- Comment A1 --> Tax",
        "<!-- Note B2 --> Plain note",
    ]


def test_docx_phrase_is_contiguous_across_formatting():
    document = docx.Document()
    paragraph = document.add_paragraph("pay the ")
    paragraph.add_run("net_sum").bold = True
    document.add_comment(paragraph.add_run(" of 5\xa0000 * 2 at the o\ufb03ce"), text="Too high", author="Ada")
    document.add_picture(create_image())
    document.sections[0].footer.paragraphs[0].text = "Draft 7"
    text = convert_to_text("docx", serialize_document(document))
    assert text.startswith("pay the net_sum of 5 000 * 2 at the office")
    assert "Too high" in text and "<!-- Footer --> Draft 7" in text and "base64" not in text


def test_docx_smartart_charts_text_boxes_fields_and_footnotes_are_extracted_once():
    def format_drawing(content):
        return f"<w:drawing><wp:inline>{GRAPHIC_XML.format(content)}</wp:inline></w:drawing>"

    def format_text_box(text):
        return f"<w:txbxContent><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:txbxContent>"

    runs = [
        format_drawing(SMARTART_REFERENCE_XML),
        format_drawing('<c:chart r:id="chart"/>'),
        format_drawing(f"<a:grpSp>{format_text_box('Left box')}{format_text_box('Right box')}</a:grpSp>"),
        f"<mc:AlternateContent {NAMESPACES}><mc:Choice>{format_drawing(format_text_box('Sidebar'))}</mc:Choice>"
        f"<mc:Fallback><w:pict>{format_text_box('Sidebar')}</w:pict></mc:Fallback></mc:AlternateContent>",
        '<w:footnoteReference w:id="1"/>',
    ]
    content = (
        "".join(f"<w:r>{run}</w:r>" for run in runs) + "<w:fldSimple><w:r><w:t>Field result</w:t></w:r></w:fldSimple>"
    )
    data = edit_archive(create_docx("Before", "X", "After"), [(DOCUMENT_PART, "<w:r><w:t>X</w:t></w:r>", content)])
    presentation = zipfile.ZipFile(io.BytesIO(serialize_document(create_chart_presentation())))
    chart_part = next(name for name in presentation.namelist() if name.startswith("ppt/charts/chart"))
    paragraph = "<w:p><w:r><w:t>See annex</w:t></w:r></w:p>"
    footnote = f'<w:footnotes {NAMESPACES}><w:footnote w:id="1">{paragraph}</w:footnote></w:footnotes>'
    data = add_related_part(data, DOCUMENT_PART, "chart", "word/chart.xml", presentation.read(chart_part))
    data = add_related_part(data, DOCUMENT_PART, "diagramData", "word/data.xml", SMARTART_XML)
    data = add_related_part(data, DOCUMENT_PART, "footnotes", "word/footnotes.xml", footnote)
    text = convert_to_text("docx", data)
    phrases = ["Before", "Field result", "Sign contract", "Market split", "| South | 75% [0.75] |", "Left box"]
    phrases += ["Right box", "Sidebar", "After", "See annex"]
    assert_each_occurs_once(text, *phrases)
    assert sorted(phrases, key=text.index) == phrases


def test_pptx_smartart_charts_groups_and_comments_are_extracted_once_on_their_slide():
    presentation = create_chart_presentation()
    slide = presentation.slides[0]
    slide.shapes.add_group_shape().shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Nested label"
    master_text_box = slide.shapes.add_textbox(0, 0, 9, 9)
    master_text_box.text = "Company confidential"
    presentation.slide_master.shapes._spTree.append(master_text_box._element)
    presentation.slides.add_slide(presentation.slide_layouts[5]).shapes.title.text = "Second"
    frame = f"<p:graphicFrame>{GRAPHIC_XML.format(SMARTART_REFERENCE_XML)}</p:graphicFrame>"
    alternate = f"<mc:AlternateContent {NAMESPACES}><mc:Choice>{frame}</mc:Choice></mc:AlternateContent>"
    data = edit_archive(serialize_document(presentation), [(SLIDE_PART, "</p:spTree>", alternate + "</p:spTree>")])
    data = add_related_part(data, SLIDE_PART, "diagramData", "ppt/data.xml", SMARTART_XML)
    comments = (
        f"<cmLst {NAMESPACES}><cm><text>Old style</text></cm><cm>{PARAGRAPH_XML.format('New ', 'style')}</cm></cmLst>"
    )
    data = add_related_part(data, SLIDE_PART, "comments", "ppt/comments.xml", comments)
    first_slide, second_slide = convert_to_text("pptx", data).split("<!-- Slide number: 2 -->")
    assert_each_occurs_once(first_slide, "Sign contract", "Market split", "Of revenue", "| North | 25% [0.25] |")
    assert_each_occurs_once(first_slide, "Share", "Nested label", "Old style", "New style", "Company confidential")
    assert second_slide.strip() == "# Second"


def test_unreadable_parts_are_reported_and_the_rest_is_extracted():
    presentation = pptx.Presentation(io.BytesIO(create_pptx("Title", "Body")))
    presentation.slides[0].shapes.add_ole_object(io.BytesIO(create_xlsx(A=[[1]])), "Excel.Sheet.12", 0, 0, 9, 9)
    presentation.slides.add_slide(presentation.slide_layouts[6]).shapes.add_picture(create_image(), 0, 0)
    data = add_related_part(serialize_document(presentation), SLIDE_PART, "comments", "ppt/comments.xml", "<cmLst")
    result = convert_document("pptx", data)
    assert b"Body" in result.text
    assert result.omission_reason.split("; ") == [
        "embedded files are not read",
        "ppt/comments.xml is missing or corrupt",
        "slide 2: only images, and there is no OCR",
    ]
