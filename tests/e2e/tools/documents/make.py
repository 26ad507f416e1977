"""Makes the documents beside this file, each with the program that it is named for.

Needs Debian's chromium, fonts-wqy-microhei, libreoffice-calc, libreoffice-writer, poppler-utils,
python3-openpyxl, python3-reportlab, qpdf and texlive-latex-base.
"""

import datetime
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from openpyxl import Workbook
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfgen.canvas import Canvas

PAGE = """<!doctype html><meta charset=utf-8><body style="font-family: 'DejaVu Sans'">
<p>The office offers Größe and <b>café</b>.</p>
<p style="font-family: 'WenQuanYi Micro Hei'">注文の合計 订单总价 한국어</p>
<p dir=rtl>שלום עולם</p>
<table width=400><tr><td>SKU<td>Sold<tr><td>U2<td>27<tr><td>Eric Clapton<td>14</table>
<p style="page-break-before: always">The second page."""

PAPER = r"""\documentclass[twocolumn]{article}\pagestyle{empty}\begin{document}
The office offers Gr\"o\ss e and caf\'e.
\newcommand\six[1]{#1 #1 #1 #1 #1 #1}

\six{The left column is read to its very end before the other one.} Left ends.\newpage
Right starts. \six{The right column comes only after all of the first has gone.}
\end{document}"""


def run(command: str) -> None:
    subprocess.run(command, shell=True, check=True, env=os.environ | {"HOME": os.getcwd()})


def reportlab() -> None:
    canvas = Canvas("reportlab.pdf")
    # A form's labels are drawn first, and then its values.
    for x, column in [(72, ["Invoice", "Total due"]), (300, ["0042", "4711.00"])]:
        for row, text in enumerate(column):
            canvas.drawString(x, 700 - 14 * row, text)
    # These fonts are not embedded, and their letters are known only by Adobe's tables.
    for y, font, text in [(600, "STSong-Light", "订单总价"), (586, "HeiseiMin-W3", "注文の合計")]:
        pdfmetrics.registerFont(UnicodeCIDFont(font))
        canvas.setFont(font, 12)
        canvas.drawString(72, y, text)
    canvas.setFont("Helvetica", 12)
    canvas.rotate(90)
    canvas.drawString(300, -40, "Up the margin")
    canvas.save()


def openpyxl() -> None:
    book = Workbook()
    orders = book.create_sheet("Orders", 0)
    orders.append(["June"])
    orders.append([])
    orders.append(["sku", "qty", "date", "note"])
    orders.append(["007", 27, datetime.date(2026, 6, 30), "two\nlines"])
    orders.append(["注文", 0.1 + 0.2, None, datetime.datetime(2026, 6, 1, 9, 30)])
    orders.append(["total", "=SUM(B4:B5)"])
    book["Sheet"].sheet_state = "hidden"
    book.save("openpyxl.xlsx")


here = Path(__file__).resolve().parent
with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    reportlab()
    openpyxl()
    Path("libreoffice.html").write_text(PAGE)
    Path("pdflatex.tex").write_text(PAPER)
    shutil.copy("openpyxl.xlsx", "libreoffice.xlsx")
    run("soffice --headless --convert-to pdf:writer_web_pdf_Export libreoffice.html")
    run("soffice --headless --convert-to ods libreoffice.xlsx && rm libreoffice.xlsx")
    run("soffice --headless --convert-to xls libreoffice.ods")
    run("soffice --headless --convert-to xlsx libreoffice.ods")
    run(
        "chromium --headless --no-sandbox --disable-background-networking --no-pdf-header-footer"
        " --print-to-pdf=chromium.pdf libreoffice.html"
    )
    run("pdflatex -interaction=batchmode pdflatex.tex")
    run("qpdf --encrypt secret owner 256 -- reportlab.pdf password.pdf")
    run("qpdf --encrypt '' owner 256 --print=none -- reportlab.pdf restricted.pdf")
    run("pdftoppm -png -r 20 -singlefile reportlab.pdf scan")
    scan = Canvas("scan.pdf")
    scan.drawImage("scan.png", 0, 0, 595, 842)
    scan.save()
    for made in Path().iterdir():
        if made.suffix in {".pdf", ".ods", ".xls", ".xlsx"}:
            shutil.copy(made, here)
