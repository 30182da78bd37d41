"""Making the characters that cannot be seen show up."""


def show_invisible(text: str) -> str:
    """Spell out control characters, zero-width characters and odd spaces, as in ``amount<U+200B>``."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else f"<U+{ord(char):04X}>" for char in text)
