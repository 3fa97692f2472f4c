"""Draws the recorded rows of the table as bars."""

import statistics
from collections.abc import Iterator
from html import escape

from table import PEERS, PHASES, Row

ENGINES = ("Tokenmill", *PEERS)
# There is no background, so each colour has to show on both a white page and a black one.
INK, OURS, THEIRS = "#768390", "#e0661b", "#8c959f"
WIDTH, MARGIN = 760, 8
NAMES_END, PANEL, LONGEST_BAR = 190, 280, 220
TOP, BAR, PITCH, GAP = 36, 14, 20, 20
GROUP = len(ENGINES) * PITCH + GAP
DIGITS = {"prefill": 0, "decode": 1}


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}">{escape(words)}</text>'


def panel_left(phase: str) -> int:
    return NAMES_END + 10 + PHASES.index(phase) * PANEL


def group(row: Row, top: int) -> Iterator[str]:
    rule = top - (GAP + PITCH - BAR) // 2
    yield f'<path d="M{MARGIN} {rule}.5H{WIDTH - MARGIN}" stroke="{INK}" opacity=".3"/>'
    yield text(MARGIN, top + 13, row.model, "title")
    yield text(MARGIN, top + 12 + PITCH, f"{row.prompt:,}-token")
    yield text(MARGIN, top + 8 + 2 * PITCH, "prompt")
    rates = {
        phase: [statistics.median(row.rates(engine, phase)) for engine in ENGINES]
        for phase in PHASES
    }
    for place, engine in enumerate(ENGINES):
        y = top + place * PITCH
        style = "ours" if engine == "Tokenmill" else "theirs"
        yield text(NAMES_END, y + 12, engine, f"name {style}")
        for phase in PHASES:
            rate, x = rates[phase][place], panel_left(phase)
            length = LONGEST_BAR * rate / max(rates[phase])
            box = f'x="{x}" y="{y}" width="{length:.1f}" height="{BAR}"'
            yield f'<rect {box} rx="3" class="{style}"/>'
            yield text(x + length + 6, y + 12, f"{rate:,.{DIGITS[phase]}f}", style)


def chart(rows: list[Row]) -> str:
    height = TOP + len(rows) * GROUP + 10
    machines = "; ".join(sorted({row.machine for row in rows}))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
        f' viewBox="0 0 {WIDTH} {height}" role="img">',
        "<title>Tokens a second of Tokenmill, GenAI, llama.cpp and OpenVINO</title>",
        "<style>",
        f"text {{ font: 13px system-ui, 'Segoe UI', Helvetica, Arial, sans-serif; fill: {INK} }}",
        ".title { font-size: 15px; font-weight: 600 } .note { font-size: 12px }",
        f".name {{ text-anchor: end }} .ours {{ fill: {OURS}; font-weight: 600 }}",
        f"rect.theirs {{ fill: {THEIRS}; opacity: .55 }}",
        "</style>",
        *(text(panel_left(phase), 15, f"{phase.title()}, tokens/s", "title") for phase in PHASES),
        *(part for place, row in enumerate(rows) for part in group(row, TOP + place * GROUP)),
        text(MARGIN, height - 6, f"SmolLM2 at 4 bits in blocks of 32. {machines}.", "note"),
        "</svg>\n",
    ]
    return "\n".join(parts)
