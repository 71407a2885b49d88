"""The rows of the table of formats for archives."""

from tellapart.formats.format import Format, matches

ZIP = Format("zip", "storage.zip_archive", matches(rb"PK(\x03\x04|\x05\x06|\x07\x08)"), r"\.zip$")
TAR = Format("tar", "storage.tar_archive", matches(rb".{257}ustar"), r"\.(tar|tar\.gz|tgz)$")

ARCHIVES = (ZIP, TAR)
