"""Users' text, made safe to show."""

import unicodedata


def printable(text: object) -> str:
    """With control characters, and bytes that were not UTF-8, spelled out as escapes."""
    return "".join(
        ascii(each)[1:-1] if unicodedata.category(each) in ("Cc", "Cs", "Zl", "Zp") else each for each in str(text)
    )
