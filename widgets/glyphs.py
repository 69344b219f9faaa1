"""ASCII for every glyph, cell for cell, for terminals that have nothing else."""

from rich.cells import cell_len

_STAND_INS = dict(
    zip(
        "╭╮╰╯─│╍╏┏┓┗┛╌▌▐▏▕■□·▁▂▃▄▅▆▇█●○◌▲✖✔⊘◇★↺…–×≥≠›→←↑↓▴▾▶‖",
        "++++-|~:++++->|||#=._.,-=*##*o.!x+/t*R~-x>#>><^v^v>=",
        strict=True,
    )
)
_BRAILLE = range(0x2800, 0x2900)
_TOP_DOTS, _BOTTOM_DOTS = 0x09, 0xC0


def in_ascii(text: str) -> str:
    return text if text.isascii() else "".join(map(_stand_in, text))


def _stand_in(glyph: str) -> str:
    if glyph.isascii():
        return glyph
    if (dots := ord(glyph)) in _BRAILLE:
        top, bottom = dots & _TOP_DOTS, dots & _BOTTOM_DOTS
        return "|" if top and bottom else "'" if top else "." if bottom else "-" if dots & 0xFF else " "
    return _STAND_INS.get(glyph) or "?" * cell_len(glyph)
