"""Tables as HTML, in which users' text stays text."""

from html import escape

from episodic.errors import printable

# Rows of text, of which the first is the header.
TextTable = list[list[str]]

MOST_ROWS = 200


def html_text(text: str) -> str:
    # Notebooks would take $...$ for a formula, but not across an element.
    return escape(printable(text)).replace("$", "<span>$</span>")


def html_table(rows: TextTable, caption: str = "") -> str:
    def line(cells: list[str], tag: str) -> str:
        start = f'<{tag} dir="auto" style="text-align:start">'
        elements = "".join(f"{start}{html_text(cell)}</{tag}>" for cell in cells)
        return f"<tr>{elements}</tr>"

    header, *body = rows
    if len(body) > MOST_ROWS:
        body[MOST_ROWS:] = [[f"and {len(body) - MOST_ROWS:,} more"]]
    title = f"<caption>{html_text(caption)}</caption>" if caption else ""
    lines = "".join(line(cells, "td") for cells in body)
    return f"<table>{title}<thead>{line(header, 'th')}</thead><tbody>{lines}</tbody></table>"
