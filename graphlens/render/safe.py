"""Keeps the user's text from acting on a terminal, or breaking an XML file."""

import re

CONTROLS = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    return CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))
