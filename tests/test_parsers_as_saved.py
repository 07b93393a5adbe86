"""Documents as people and their programs really save them."""

from datetime import date

import docx
import openpyxl
import pptx
import pytest
from lxml import etree
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from test_parsers import pdf, read, saved

from aide.knowledge import parsing
from aide.knowledge.chunking import Cutter
from aide.sdk import decode


def pieces(suffix, text):
    return Cutter(10, 1000, 0).pieces(parsing.parse(suffix, text.encode())[1])


def test_a_table_that_fills_its_pages_keeps_every_cell():
    def page(canvas):
        for line, cells in enumerate([("Product", "Stock"), *[("Pen", "Sold out")] * 50]):
            for x, cell in zip((72, 300), cells, strict=True):
                canvas.drawString(x, 800 - 15 * line, cell)

    text = read(".pdf", pdf(page, page, page))
    assert (text.count("|Product|Stock|"), text.count("|Pen|Sold out|")) == (3, 150)


def test_invoices_lose_only_their_page_numbers():
    def page(canvas):
        number = canvas.getPageNumber()
        canvas.drawString(72, 800, f"Invoice {1000 + number}")
        for line in range(6):
            canvas.drawString(72, 700 - 14 * line, "One pen")
        canvas.drawString(72, 400, "Total due: 500 EUR")
        canvas.drawString(72, 40, f"Page {number}")

    text = read(".pdf", pdf(page, page, page))
    assert [text.count(word) for word in ("Invoice", "Total", "Page")] == [3, 3, 1]


def test_a_filled_form_is_read():
    def page(canvas):
        canvas.drawString(72, 750, "Name:")
        canvas.acroForm.textfield(name="name", value="Ann Lee", x=115, y=745, height=18)

    assert read(".pdf", pdf(page)) == "Name: Ann Lee"


def test_a_hyphen_at_the_end_of_a_line_goes_only_inside_a_word():
    def page(canvas):
        for line, text in enumerate(["The client shows ERR-", "809 if the tunnel is bro-", "ken for a while."]):
            canvas.drawString(72, 700 - 14 * line, text)

    assert read(".pdf", pdf(page)) == "The client shows ERR-809 if the tunnel is broken for a while."


def test_stacked_figures_keep_their_label():
    def page(canvas):
        canvas.grid([50, 150, 250, 350], [700, 680, 640])
        for y, cells in {686: ("Name", "Phone", "Room"), 666: ("Al", "111", "1"), 650: ("", "222", "2")}.items():
            for x, cell in zip((55, 155, 255), cells, strict=True):
                canvas.drawString(x, y, cell)

    assert read(".pdf", pdf(page)).endswith("|Al|111|1|\n|Al|222|2|")


@pytest.mark.parametrize(
    ("xml", "text"),
    [
        ('<fldSimple w:instr="SEQ Table"><r><t>3</t></r></fldSimple>', "a3z"),
        ("<r><ruby><rt><r><t>han</t></r></rt><rubyBase><r><t>汉</t></r></rubyBase></ruby></r>", "a汉z"),
        ("<r><cr/></r>", "a\nz"),
        ("<r><ptab/></r>", "a z"),
        ('<r><br w:type="page"/></r>', "a\nz"),
        ("<r><rPr><strike/></rPr><t>50</t></r>", "a~~50~~z"),
        ("<r><rPr><dstrike/></rPr><t>50</t></r>", "a~~50~~z"),
    ],
)
def test_what_stands_between_words_in_word(xml, text):
    paragraph, space = (document := docx.Document()).add_paragraph("a"), docx.oxml.ns.nsmap["w"]
    paragraph._p.extend(docx.oxml.parse_xml(f'<p xmlns="{space}" xmlns:w="{space}">{xml}</p>'))
    paragraph.add_run("z")
    assert read(".docx", saved(document)) == text


def test_struck_text_stays_apart_from_its_replacement():
    assert read(".html", b"<p>Now <del>100</del><ins>80</ins><s></s>") == "Now ~~100~~80"


def test_a_charts_categories_may_be_dates_or_have_levels():
    deck, dated, nested = pptx.Presentation(), CategoryChartData(), CategoryChartData()
    dated.categories = [date(2024, 1, 31)]
    dated.add_series("S", [9])
    for year in map(nested.add_category, ("2023", "2024")):
        year.add_sub_category("H1")
        year.add_sub_category("H2")
    nested.add_series("S", [1, 2, 3, 4])
    for data in (dated, nested):
        deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 900, 900, data)
    text = read(".pptx", saved(deck))
    assert "|S|2024-01-31|9|" in text
    assert text.endswith("|S|2023 H1|1|\n|S|2023 H2|2|\n|S|2024 H1|3|\n|S|2024 H2|4|")


def test_a_shape_saved_with_an_alternative_is_read():
    deck, space = pptx.Presentation(), "{http://schemas.openxmlformats.org/markup-compatibility/2006}"
    box = deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_textbox(0, 0, 9, 9)
    box.text = "Beside an equation"
    either = etree.SubElement(box.element.getparent(), f"{space}AlternateContent")
    etree.SubElement(either, f"{space}Choice").append(box.element)
    assert read(".pptx", saved(deck)) == "Beside an equation"


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("Artikel;Preis, netto\nApfel;1,50", "|Artikel|Preis, netto|"),
        (",Owner\nVPN,Alice\nMail,2nd line", "||Owner|"),
        ("Yes,Yes,No\nYes,No,No\nNo,No,No", "|Yes|Yes|No|"),
        ("No,No\nYes,No\nNo,Yes", "|No|No|"),
    ],
)
def test_a_first_row_is_the_header(text, header):
    assert read(".csv", text.encode()).startswith(f"{header}\n|---|")


def test_a_question_may_end_in_a_backslash():
    assert [piece.text for piece in pieces(".csv", "question,answer\nDrive D:\\,share")] == ["Drive D:\\\n\nshare"]


def test_front_matter_of_one_line_is_no_heading():
    assert [piece.heading for piece in pieces(".md", "---\ntitle: Leave\n---\n\nTen days.")] == [""]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("The build \x1b[31mfailed\x1b[0m\n", "utf-8"),
        ("Use ~{name~} in templates", "utf-8"),
        ('<meta charset="iso-8859-1"><p>It is “fine” at €5</p>', "cp1252"),
        ("sku,price\nA1,£50\nA2,£70\n", "cp1252"),
    ],
)
def test_text_is_decoded_as_written(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("Smith,a@x.org;b@x.org,Sales\nLee,c@x.org;d@x.org,IT", "|Lee|c@x.org;d@x.org|IT|"),
        ('"question","answer"\n"How?","a; b\nc; d\ne; f"', "|How?|a; b<br>c; d<br>e; f|"),
    ],
)
def test_semicolons_within_cells_split_nothing(text, row):
    assert row in read(".csv", text.encode())


def test_a_companys_own_heading_styles_are_headings():
    document = docx.Document()
    own = document.styles.add_style("一级标题", 1)
    own.base_style = document.styles["Heading 2"]
    document.add_paragraph("总则", own)
    document.add_paragraph("The buyer pays.", own)
    direct = document.add_paragraph("Scope")._p.get_or_add_pPr()
    etree.SubElement(direct, docx.oxml.ns.qn("w:outlineLvl"), {docx.oxml.ns.qn("w:val"): "2"})
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("Name", "Age"), strict=True):
        cell.paragraphs[0].text, cell.paragraphs[0].style = text, own
    assert read(".docx", saved(document)) == "## 总则\n\nThe buyer pays.\n\n### Scope\n\n|Name|Age|\n|---|---|"


def test_a_list_counts_on_after_a_paragraph_unless_it_is_restarted():
    document = docx.Document()
    for text, style in [("Open", "List Number"), ("A picture", None), ("Click", "List Number"), ("Or else", None)]:
        document.add_paragraph(text, style)
    numbering = document.part.numbering_part.element
    first = numbering.num_having_numId(document.styles["List Number"].element.pPr.numPr.numId.val)
    (second := numbering.add_num(first.abstractNumId.val)).add_lvlOverride(0).add_startOverride(1)
    for text in ("Ring", "Wait"):
        listed = document.add_paragraph(text, "List Number")._p.get_or_add_pPr().get_or_add_numPr()
        listed.get_or_add_numId().val = second.numId
    assert read(".docx", saved(document)) == "1. Open\n\nA picture\n\n2. Click\n\nOr else\n\n1. Ring\n2. Wait"


def test_struck_paragraphs_and_numbered_items_in_a_page():
    page = b"<del><p>Ten days</p><p>Unpaid</p></del><ol start=2><li>a<li value=7>b<li>c</ol>"
    assert read(".html", page) == "~~Ten days~~\n\n~~Unpaid~~\n\n2. a\n7. b\n8. c"


def test_an_error_in_a_workbook_is_warned_of():
    (book := openpyxl.Workbook()).active.append(["Pen", "#N/A"])
    assert parsing.parse(".xlsx", saved(book))[1].warnings == ["Cells that hold an error, such as #N/A, are blank: 1."]


def test_a_plus_sign_begins_no_other_encoding():
    assert read(".md", b"Press Alt+PageDown.") == "Press Alt+PageDown."


def test_a_first_row_is_not_split_within_its_quotes():
    assert read(".csv", b'Alice,"a;b;c"\n').startswith("|Alice|a;b;c|")
