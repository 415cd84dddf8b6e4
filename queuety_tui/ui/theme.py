"""The two themes, and the styles that rows of text are written in."""

from rich.style import Style
from textual.color import Color
from textual.theme import Theme

DARK = Theme(
    name="queuety-dark",
    primary="#7aa2f7",
    secondary="#7dcfff",
    accent="#bb9af7",
    success="#8fd47a",
    warning="#e8b96a",
    error="#f7768e",
    foreground="#d5daf0",
    background="#16181f",
    surface="#1d202b",
    panel="#262a38",
    dark=True,
)
LIGHT = Theme(
    name="queuety-light",
    primary="#2457c5",
    secondary="#0b6e86",
    accent="#7a3fc4",
    success="#1a7431",
    warning="#8f5a00",
    error="#c22543",
    foreground="#1f2433",
    background="#fbfbfd",
    surface="#f1f2f7",
    panel="#e4e7f0",
    dark=False,
)
NO_COLOUR = "ansi-dark"  # The terminal's own colours, which Textual then strips.

STATUS_STYLES = {"completed": "good", "failed": "error", "cancelled": "error", "waiting": "warning"}
ROW_TINTS = {"+": "row.added", "-": "row.removed"}
MARK_STYLES = {" ": "", "+": "added", "~": "changed", "-": "pruned"}


def styles(theme: Theme) -> dict[str, Style]:
    """Each style's name, as the views use it, and its style under this theme."""
    if theme.ansi:
        return _ansi_styles()
    colours = theme.to_color_system().generate()

    def colour(name: str) -> Color:
        return Color.parse(colours[name])

    def between(name: str, factor: float) -> Style:
        return Style(color=colour("background").blend(colour(name), factor).rich_color)

    def behind(name: str, factor: float) -> Style:
        return Style(bgcolor=colour("background").blend(colour(name), factor).rich_color)

    hues = {name: between(name, 1) for name in ("primary", "secondary", "accent", "success", "warning", "error")}
    return _named(
        hues | {"dim": between("foreground", 0.68), "faint": between("foreground", 0.52)},
        chart={
            "grid": between("foreground", 0.22),
            "band": behind("foreground", 0.06),
            "shade": between("primary", 0.25),
            "shade.under": behind("primary", 0.25),
        },
        tints={
            "row.next": behind("primary", 0.1),
            "row.added": behind("success", 0.1),
            "row.removed": behind("error", 0.1),
            "cell.changed": behind("warning", 0.16) + hues["warning"],
            "word.added": behind("success", 0.2) + hues["success"],
            "word.removed": behind("error", 0.16) + hues["error"] + Style(strike=True),
            "cell.selected": behind("primary", 0.42) + between("foreground", 1) + Style(bold=True),
            "match": behind("warning", 1) + between("warning", 0),
        },
        badges={name: behind(name, 1) + between(name, 0) for name in hues},
        selected=behind("primary", 0.2),
        blurred=behind("foreground", 0.07),
    )


def _ansi_styles() -> dict[str, Style]:
    names = {
        "primary": "blue",
        "secondary": "cyan",
        "accent": "magenta",
        "success": "green",
        "warning": "yellow",
        "error": "red",
    }
    hues = {name: Style(color=colour) for name, colour in names.items()}
    return _named(
        hues | {"dim": Style(dim=True), "faint": Style(dim=True)},
        chart={"grid": Style(dim=True), "band": Style(), "shade": Style(dim=True), "shade.under": Style()},
        tints={
            "row.next": Style(),
            "row.added": Style(),
            "row.removed": Style(),
            "cell.changed": hues["warning"] + Style(bold=True, italic=True),
            "word.added": hues["success"] + Style(bold=True, underline=True),
            "word.removed": hues["error"] + Style(strike=True),
            "cell.selected": Style(bold=True, underline=True),
            "match": Style(reverse=True),
        },
        badges={name: hue + Style(reverse=True) for name, hue in hues.items()},
        selected=Style(reverse=True),
        blurred=Style(underline=True),
    )


def _named(
    hues: dict[str, Style],
    chart: dict[str, Style],
    tints: dict[str, Style],
    badges: dict[str, Style],
    selected: Style,
    blurred: Style,
) -> dict[str, Style]:
    bold = Style(bold=True)
    struck = Style(strike=True)
    tones = {"plain": "primary", "running": "accent", "good": "success", "warning": "warning", "error": "error"}
    return {
        **{tone: hues[hue] for tone, hue in tones.items()},
        **{f"badge.{tone}": badges[hue] + bold for tone, hue in tones.items()},
        **chart,
        **tints,
        "dim": hues["dim"],
        "faint": hues["faint"],
        "title": bold,
        "tab": hues["dim"] + Style(bold=False),
        "key": bold,
        "hotkey": hues["primary"] + bold,
        "cursor": hues["primary"] + bold,
        "window": hues["primary"],
        "accent": hues["accent"],
        "slow": hues["warning"] + bold,
        "added": hues["success"],
        "changed": hues["warning"],
        "pruned": hues["error"],
        "struck": hues["error"] + struck,
        "skipped": hues["faint"] + struck,
        "string": hues["secondary"],
        "number": hues["accent"],
        "value": Style(),
        "field": hues["primary"],
        "constant": hues["warning"],
        "type": bold,
        "selected": selected,
        "selected.blurred": blurred,
    }
