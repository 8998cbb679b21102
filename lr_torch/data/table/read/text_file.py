"""CSV, TSV and space-separated text, to a grid of cells."""

import codecs
import json
import re
from collections.abc import Sequence
from contextlib import suppress

import polars as pl
lazy from clevercsv import Detector

from lr_torch.data.options import DataOptions
from lr_torch.data.table.read.cells import MAX_COLUMNS, Grid, Habits, loose
from lr_torch.data.table.read.quoting import Csv, to_strict, unquoted
from lr_torch.errors import InputError

WESTERN = "Windows-1252"
SEPARATORS = (",", ";", "\t", "|", " ")
NO_SEPARATOR = "\x1f"
SEPARATOR_NAMES = {"tab": "\t", "space": " "}
HEAD_BYTES = 2**20
# What the search for the separator sees. Its time grows with both.
SAMPLE_LINES = 30
SAMPLE_CHARACTERS = 6_000
MARKUP = re.compile(rb"(?i)\s*<(\?xml|!doctype|html|table|meta)\b")
CONTROL_CHARACTER = re.compile(r"[\x01-\x08\x0e-\x19]")


def as_utf8(data: bytes, name: str, given: str | None, usual: Habits) -> tuple[bytes, str]:
    """UTF-8 in which every line ends with a line feed, and the file's name for messages.

    That name tells of any other encoding that was assumed, as garbled text may be the cause of a message.
    """
    encoding = given or _encoding(data, usual)
    is_assumed = not (given or encoding.startswith("utf-8"))
    source = f"{name} (read as {encoding}; data.encoding overrules)" if is_assumed else name
    if len(CONTROL_CHARACTER.findall(top := data[:4096].decode(encoding, "ignore"))) > len(top) / 50:
        raise InputError(
            f"{name} is not a table in text. Save it as CSV, .xlsx or .parquet, or set data.encoding."
        )
    if encoding != "utf-8" or not data.isascii():
        try:
            data = data.decode(encoding).replace("\ufeff", "").encode()  # joined files have several marks
        except UnicodeError as error:
            before = data[: getattr(error, "start", 0)].decode(encoding, "ignore")
            row = len(re.findall(r"\r\n?|\n", before)) + 1
            raise InputError(
                f"{name}, row {row} is not text in {encoding}. Name the file's encoding in data.encoding."
            ) from None
    data = data.removesuffix(b"\x1a").replace(b"\0", b"")  # DOS's end of file, and padding
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data.endswith(b"\n") else data + b"\n", source


def _encoding(data: bytes, usual: Habits) -> str:
    """What a byte-order mark says, or UTF-8 if the file is that, or else the training file's, or Western."""
    if (marked := json.detect_encoding(data)) != "utf-8":
        return marked
    if usual.encoding:  # a few letters in GBK or ISO-2022-JP can be valid UTF-8 too
        as_usual, as_utf8 = (
            set(data[:HEAD_BYTES].decode(one, "ignore")) for one in (usual.encoding, "utf-8")
        )
        if len(as_usual.intersection(usual.letters)) > len(as_utf8.intersection(usual.letters)):
            return usual.encoding
    with suppress(UnicodeError):
        if data.isascii() or data.decode():
            return "utf-8"
    return usual.encoding or WESTERN


def read_text(data: bytes, source: str, options: DataOptions, wanted: Sequence[str], usual: Habits) -> Grid:
    """`data` is from `as_utf8`."""
    if data.isspace():
        raise InputError(f"{source} is empty.")
    if MARKUP.match(data):
        raise InputError(f"{source} is a web page or XML, not a table. Open it, and save it as CSV or .xlsx.")
    head = data[:HEAD_BYTES].decode(errors="ignore")
    given = SEPARATOR_NAMES.get(options.separator or "", options.separator)
    text = Csv(data, given or _separator(head, wanted, usual))
    if not text.is_strict():
        text = to_strict(data, text.separator, source)
    try:
        cells = _parse(text, HEAD_BYTES, source)
    except pl.exceptions.PolarsError:  # a row is longer than those of the head
        cells = _parse(text, len(text.data), source)
    letters = re.sub(r"[\0-\x7f]", "", "".join(sorted(set(head)))) if options.encoding else ""
    return Grid(cells, Habits(text.separator, encoding=options.encoding, letters=letters), text)


def _parse(text: Csv, size: int, source: str) -> pl.DataFrame:
    """Every cell as text, in as many columns as the longest row in the first `size` bytes has."""
    lines = unquoted(text.data[:size].decode(errors="ignore")).split("\n")
    width = max(line.count(text.separator) for line in lines) + 1
    if width > MAX_COLUMNS:
        raise InputError(f"{source} has {width:,} columns. The limit is {MAX_COLUMNS:,}.")
    data, schema = text.data, {str(position): pl.String for position in range(width)}
    if data.startswith((b"x^", b"x\x01")):  # which polars would take for compressed data
        data = codecs.BOM_UTF8 + data
    return pl.read_csv(
        data, has_header=False, separator=text.separator, schema=schema, missing_columns="insert"
    )


def _separator(head: str, wanted: Sequence[str], usual: Habits) -> str:
    """The separator that a first line of wanted names shows, or else the one that fits the rows best."""
    lines = [line.strip(" ") for line in head.split("\n") if line.strip()][:SAMPLE_LINES]
    known = {loose(name) for name in wanted}
    if _is_one_column(lines, known):
        return NO_SEPARATOR
    first = lines[0].replace('"', "").split(usual.separator) if lines and usual.separator else []
    if usual.separator and len(first) > 1 and known.issuperset(map(loose, first)):
        return usual.separator

    sample = "\n".join(line[: SAMPLE_CHARACTERS // 2] for line in lines)[:SAMPLE_CHARACTERS]
    dialect = Detector().detect(sample, delimiters=dict.fromkeys([*SEPARATORS, usual.separator or ","]))
    return (dialect and dialect.delimiter) or ","


def _is_one_column(lines: list[str], wanted: set[str]) -> bool:
    """Whether the first line is a wanted name, and is no title above a header that holds more of them."""
    below = (cell for line in lines[1:] for cell in re.split(r'[,;|\t"]', line) + line.split())
    return bool(lines) and loose(lines[0].strip("\"'")) in wanted and wanted.isdisjoint(map(loose, below))
