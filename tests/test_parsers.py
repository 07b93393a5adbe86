import re
import sys
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import docx
import openpyxl
import pptx
import pytest
from PIL import Image, ImageDraw, ImageFont
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from aide.knowledge import parsing
from aide.sdk import Failure, decode
from aide_parsers import guards


def read(suffix, data):
    return "\n".join(parsing.parse(suffix, data)[1].parts)


def saved(document, *arguments):
    document.save(out := BytesIO(), *arguments)
    return out.getvalue()


def zipped(files):
    with ZipFile(out := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def workbook(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    return saved(book)


def pdf(*pages):
    canvas = Canvas(out := BytesIO())
    for draw in pages:
        draw(canvas)
        canvas.showPage()
    canvas.save()
    return out.getvalue()


def picture():
    image = Image.new("RGB", (600, 120), "white")
    ImageDraw.Draw(image).text((20, 30), "Refunds take ten days", "black", ImageFont.load_default(44))
    return image


def scan(canvas):
    canvas.drawImage(ImageReader(picture()), 50, 600, 300, 60)


def typed(canvas):
    canvas.drawString(50, 700, "Typed")


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-8-sig"])
def test_encodings_give_the_same_text(encoding):
    assert read(".txt", "退款政策".encode(encoding)) == "退款政策"
    assert read(".csv", "问题,答案\n退款政策,七天".encode(encoding)) == "|问题|答案|\n|---|---|\n|退款政策|七天|"


def test_undecodable_bytes_are_refused():
    with pytest.raises(Failure, match="encoding"):
        read(".txt", bytes(range(256)) * 4)


@pytest.mark.parametrize("mark", ",;\t")
def test_a_title_comes_before_the_real_header(mark):
    text = 'FAQ\n\nQuestion,,Answer\nWhy?,,"a|b\nc"\n,,\n'.replace(",", mark)
    assert read(".csv", text.encode()) == "FAQ\n\n|Question|Answer|\n|---|---|\n|Why?|a\\|b<br>c|"


def test_a_stray_quote_is_warned_of():
    assert "quote" in parsing.parse(".csv", b'a,b\n1,"2\n3,4\n')[1].warnings[0]


def test_merged_cells_are_repeated():
    data = workbook([["Team", "Person"], ["Sales", "Ann", 1], [None, "Bo", 2], [None, "Cy", 3]], "A2:A4", "B1:C1")
    assert read(".xlsx", data).endswith(
        "|Team|Person|Person|\n|---|---|---|\n|Sales|Ann|1|\n|Sales|Bo|2|\n|Sales|Cy|3|"
    )


def test_an_ods_workbook_is_read():
    cell = '<table:table-cell office:value-type="string"><text:p>hi</text:p></table:table-cell>'
    sheet = f'<table:table table:name="S"><table:table-row>{cell}</table:table-row></table:table>'
    files = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": "<manifest/>"}
    assert "hi" in read(".ods", zipped(files | {"content.xml": f"<office:spreadsheet>{sheet}</office:spreadsheet>"}))


def test_a_hidden_sheet_is_left_out_and_named():
    (book := openpyxl.Workbook()).active.append(["shown"])
    (pay := book.create_sheet("Pay")).append(["9000"])
    pay.sheet_state = "hidden"
    parsed = parsing.parse(".xlsx", saved(book))[1]
    assert ("shown" in parsed.parts[0], "9000" in parsed.parts[0]) == (True, False)
    assert parsed.warnings == ["Hidden sheets are left out: Pay."]


def test_a_formula_gives_its_result_or_a_warning():
    data = workbook([[2, 3, "=A1*B1"]])
    assert "no saved result" in parsing.parse(".xlsx", data)[1].warnings[0]
    book = ZipFile(BytesIO(data))
    cached = zipped({name: re.sub(rb"<v ?/>|<v></v>", b"<v>6</v>", book.read(name)) for name in book.namelist()})
    parsed = parsing.parse(".xlsx", cached)[1]
    assert "|2|3|6|" in parsed.parts[0] and not parsed.warnings


@pytest.mark.parametrize("data", [workbook([["a", "b"]]), b"<table><tr><td>a<td>b</table>", b"a\tb\n"], ids=range(3))
def test_an_xls_may_be_another_format(data):
    assert "|a|b|" in read(".xls", data)


def test_a_nested_table_is_read_once_in_order():
    document = docx.Document()
    document.add_heading("Before", 2)
    document.add_table(1, 1).cell(0, 0).add_table(1, 1).cell(0, 0).text = "INNER-42"
    document.add_paragraph("# after")
    assert read(".docx", saved(document)) == "## Before\n\nINNER-42\n\n\\# after"


def test_an_equation_is_read_as_a_line():
    def m(tag, *inside):
        return f"<m:{tag}>{''.join(x if x[0] == '<' else f'<m:r><m:t>{x}</m:t></m:r>' for x in inside)}</m:{tag}>"

    root = m("rad", "<m:deg/>", m("e", m("sSup", m("e", "b"), m("sup", "2")), "-4ac"))
    equation = m("oMathPara", m("oMath", "x=", m("f", m("num", "-b+", root), m("den", "2"))))
    paragraph = (document := docx.Document()).add_paragraph("So ")._p
    paragraph.extend(docx.oxml.parse_xml(f"<a {docx.oxml.ns.nsdecls('m')}>{equation}</a>"))
    assert read(".docx", saved(document)) == "So x=(-b+√(b^2 -4ac))/2"


def test_slides_are_pages_with_their_groups_and_notes():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Plan"
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped"
    slide.notes_slide.notes_text_frame.text = "Smile"
    parsed = parsing.parse(".pptx", saved(deck))[1]
    assert parsed.paged and parsed.parts == ["# Plan\n\nGrouped\n\nNotes: Smile"]


def test_a_slides_table_and_chart_are_tables():
    deck, data = pptx.Presentation(), CategoryChartData()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    grid = shapes.add_table(3, 2, 0, 0, 900, 900).table
    for at, text in enumerate(["Team", "Name", "Sales", "Ann", "", "Bob"]):
        grid.cell(*divmod(at, 2)).text = text
    grid.cell(1, 0).merge(grid.cell(2, 0))
    data.categories = ["May"]
    data.add_series("Pears", [7])
    shapes.add_chart(XL_CHART_TYPE.LINE, 0, 1000, 900, 900, data)
    text = read(".pptx", saved(deck))
    assert ("|Sales|Bob|" in text, "|Pears|May|7|" in text) == (True, True)


def test_a_web_pages_code_keeps_its_lines():
    assert read(".html", b"<pre># a<br>  ```b</pre>") == "````\n# a\n  ```b\n````"


def test_a_web_page_loses_only_its_navigation():
    page = "<nav><a href=/>Home</a></nav><h1>退款</h1><ul><li>a<li>b</ul><script>x</script><footer>Call us</footer>"
    assert read(".html", page.encode()) == "# 退款\n\n- a\n- b\n\nCall us"


def test_a_book_is_read_in_the_order_of_its_spine():
    package = '<p><item id="a" href="a"/><item id="b" href="b"/><itemref idref="b"/><itemref idref="a"/></p>'
    files = {"META-INF/container.xml": '<c><rootfile full-path="x/p"/></c>', "x/p": package}
    assert read(".epub", zipped(files | {"x/a": "<p>Two</p>", "x/b": "<h1>One</h1>"})) == "# One\n\nTwo"


def test_a_pdf_is_read_by_column_with_its_header_once():
    def page(canvas):
        number = canvas.getPageNumber()
        canvas.drawString(50, 810, f"Handbook, page {number}")
        for line in range(4):
            for x, side in ((50, "left"), (320, "right")):
                canvas.drawString(x, 700 - 14 * line, f"the {side} column goes on and on {'abc'[number - 1]}")

    parts = parsing.parse(".pdf", pdf(page, page, page))[1].parts
    assert re.findall("left|right", parts[1]) == ["left"] * 4 + ["right"] * 4
    assert "".join(parts).count("Handbook") == 1


def test_a_pdf_gives_headings_and_ruled_tables():
    def page(canvas):
        canvas.grid([50, 150, 250], [700, 680, 640])
        for x, y, text in [
            (55, 686, "Item"),
            (155, 686, "Use"),
            (55, 666, "Pen"),
            (155, 666, "To"),
            (155, 650, "sign"),
        ]:
            canvas.drawString(x, y, text)
        canvas.drawString(50, 704, "What we keep in stock")
        canvas.setFontSize(20)
        canvas.drawString(50, 760, "Stock")

    assert read(".pdf", pdf(page)) == "# Stock\n\nWhat we keep in stock\n\n|Item|Use|\n|---|---|\n|Pen|To sign|"


def test_ocr_reads_scanned_pages_and_images():
    name, parsed = parsing.parse(".pdf", pdf(typed, scan))
    assert (name, parsed.parts, parsed.warnings) == ("pdf-ocr", ["Typed", "Refunds take ten days"], [])
    assert read(".png", saved(picture(), "PNG")) == "Refunds take ten days"


def test_without_ocr_scans_are_refused_or_named(tmp_path, monkeypatch):
    (tmp_path / "rapidocr.py").write_text("raise ImportError('hidden')")
    monkeypatch.setenv("PYTHONPATH", ":".join([str(tmp_path), *sys.path]))
    with pytest.raises(Failure, match=r"no text layer.*`ocr`"):
        read(".pdf", pdf(scan))
    with pytest.raises(Failure, match="`ocr`"):
        read(".png", saved(picture(), "PNG"))
    parsed = parsing.parse(".pdf", pdf(typed, scan))[1]
    assert parsed.parts == ["Typed", ""] and parsed.warnings[0] == "Skipped pages with no text layer: 2."


@pytest.mark.parametrize("suffix", [".docx", ".xlsx", ".pptx", ".epub"])
def test_a_corrupt_file_is_refused(suffix):
    with pytest.raises(Failure, match="not a readable"):
        read(suffix, b"PK\3\4 cut short")


def test_an_encrypted_document_is_refused():
    with pytest.raises(Failure, match="password"):
        read(".docx", guards.OLE + "EncryptedPackage".encode("utf-16-le"))


def test_a_zip_bomb_is_refused():
    data = bytearray(zipped({"a": "a"}))
    size = data.index(b"PK\1\2") + 24
    data[size : size + 4] = (guards.MAX_UNPACKED + 1).to_bytes(4, "little")
    with pytest.raises(Failure, match="zip bomb"):
        read(".docx", bytes(data))


def test_a_header_of_two_rows_becomes_one():
    assert read(".csv", b"Who,,What,\nName,Team,Item,Price\nAnn,A,Pen,2").startswith("Who What\n\n|Name|Team|Item|")
    assert read(".csv", b"2023,,2024,\nIn,Out,In,Out\n1,2,3,4").startswith("|2023 In|2023 Out|2024 In|2024 Out|")


def test_text_boxes_and_footnotes_are_read():
    def part(tag, xml):
        names = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
        return f'<w:{tag} {names} xmlns:v="urn:schemas-microsoft-com:vml">{xml}</w:{tag}>'

    line = "<w:p><w:r><w:t>{}</w:t>{}</w:r></w:p>".format
    box = (
        f"<w:pict><v:shape><v:textbox><w:txbxContent>{line('Boxed', '')}</w:txbxContent></v:textbox></v:shape></w:pict>"
    )
    body = line("Text", '<w:footnoteReference w:id="2"/>' + box)
    files = {
        "word/document.xml": part("document", f"<w:body>{body}</w:body>"),
        "word/footnotes.xml": part("footnotes", f'<w:footnote w:id="2">{line("Noted", "")}</w:footnote>'),
    }
    assert read(".docx", zipped(files)) == "Text[1]\n\nBoxed\n\n1. Noted"


def test_a_short_japanese_table_is_decoded():
    table = "商品,価格\r\nりんご,120\r\n髙級茶,3000\r\n"
    assert decode(table.encode("cp932")) == table
