"""Showing text that came from outside."""


def printable(text: str) -> str:
    """Escape the line breaks, terminal escapes and stray bytes that file names and tags can hold."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def as_cell(text: str) -> str:
    """Make text safe for a CSV cell. A spreadsheet would run text that starts like a formula."""
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + printable(text)
