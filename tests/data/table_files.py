"""Tables as files."""

import csv
import io
import zipfile
from pathlib import Path


def as_csv(rows, **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return file.getvalue()


def write(content, name="t.csv"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def workbook(path, sheets):
    """The least that a reader accepts as an xlsx file."""
    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def cell(value):
        number = not isinstance(value, str)
        return (
            f"<c><v>{value}</v></c>" if number else f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        )

    with zipfile.ZipFile(path, "w") as book:
        link = f'<Relationship Id="w" Type="{office}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{link}</Relationships>")
        tabs = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        book.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{office}"><sheets>{tabs}</sheets></workbook>'
        )
        links = "".join(
            f'<Relationship Id="{n}" Type="{office}/worksheet" Target="worksheets/{n}.xml"/>'
            for n in sheets
        )
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, rows in sheets.items():
            body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            book.writestr(
                f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>"
            )
