"""Showing text that came from outside."""


def printable(text: str) -> str:
    """File names and tags can hold line breaks, terminal escapes and stray bytes. They are shown, never obeyed."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def as_cell(text: str) -> str:
    """For a CSV file. A spreadsheet would run text that starts like a formula."""
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + printable(text)
