"""Tables that keep all of an image's pixels in one cell, with spaces between them, as FER-2013 does."""

import re

from tellapart.formats.storage.stores import Store
from tellapart.formats.tables.pixel_lines import first_lines, lines

_PACKED = re.compile(rb'(?<![^,])"?\[? *(\d[\d.]*(?: +\d[\d.]*){15,}+) *\]?"?(?![^,\r\n])')


def with_a_column_for_each_pixel(store: Store, where: str) -> Store:
    head = first_lines(lines(store, where), 2)
    match = _PACKED.search(head[-1].text) if head else None
    if match is None or b"," not in head[-1].text:
        return store
    column, count = head[-1].text.count(b",", 0, match.start()), len(match[1].split())
    wide, number = Store(), 0
    for line in lines(store, where):
        text = _PACKED.sub(lambda cell: b",".join(cell[1].split()), line.text)
        if not number and text == line.text:
            names = text.split(b",")
            names[column : column + 1] = [b"pixel%d" % place for place in range(count)]
            text = b",".join(names)
        wide.add(b"\n" * (line.number - number - 1) + text + b"\n")
        number = line.number
    return wide
