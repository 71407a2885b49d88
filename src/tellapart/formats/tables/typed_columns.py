"""Tables whose columns have types, as in Parquet and JSON. A column may hold whole images."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from tellapart.core.dataset import Dataset, Original, Pixels
from tellapart.core.errors import DataError
from tellapart.formats.building import build
from tellapart.formats.class_names import minus_one_as_none
from tellapart.formats.labels import as_text, column_texts
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.shapes import array_images
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.formats.storage.stores import OnDemand, Span, StoredBytes, check_expansion
from tellapart.formats.tables import columns, pixel_columns
from tellapart.formats.tables.annotations import annotate, find_roles
from tellapart.formats.tables.label_list import read_list
from tellapart.formats.tables.pixel_parsing import Batch, bad_pixel, in_range
from tellapart.formats.tables.pixel_table import read_pixels
from tellapart.formats.tables.table import Table
from tellapart.formats.tables.text_rows import is_image_name

_IMAGES_AT_ONCE = 32
_ROWS_AT_ONCE = 2**10
_SAMPLE_ROWS = 32
_FEWEST_PIXELS = 16  # a shorter list of numbers is a box or a label


@dataclass(frozen=True)
class TypedColumns:
    source: str
    schema: pa.Schema
    count: int  # of rows
    batches: Callable[[list[str], int], Iterator[pa.RecordBatch]]  # of these columns, so many rows at most
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # for columns of class numbers

    def table(self, names: list[str] | None = None, numbered: str | None = None) -> Table:
        """The named columns, or else all. The column `numbered` keeps its class numbers."""
        header = self.schema.names if names is None else names

        @cache
        def cells(column: int) -> list[str]:
            name = header[column]
            values = [value for batch in self.batches([name], self.count) for value in batch[0].to_pylist()]
            if name == numbered or not self.class_names.get(name):
                return column_texts(values)
            by_number = dict(enumerate(self.class_names[name]))
            return column_texts([_named(value, by_number) for value in values])

        return Table(self.source, header, cells, lambda row: f"{self.source}, row {row + 1}")

    @cached_property
    def sample(self) -> list[dict[str, Any]]:
        """The first rows."""
        return next((batch.to_pylist() for batch in self.batches(self.schema.names, _SAMPLE_ROWS)), [])

    def image_column(self) -> str | None:
        """The column of Hugging Face's images, or of encoded files, or of arrays."""
        first = next(iter(self.sample[:1]), {})
        names_files = any(isinstance(value, str) and is_image_name(value) for value in first.values())

        def rank(column: pa.Field) -> int:
            kind, value = column.type, first.get(column.name)
            if pa.types.is_struct(kind):
                return 3 if kind.get_field_index("bytes") >= 0 else 0
            if pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind):
                return 2
            is_array = isinstance(value, list) and _count_numbers(value) >= _FEWEST_PIXELS
            return is_array and not names_files and columns.label_column([column.name]) is None

        best = max(self.schema, key=lambda column: (rank(column), column.name in ("image", "img", "pixels")))
        return best.name if rank(best) else None

    def hold_pixels(self, options: ReadOptions) -> bool:
        rows = [self.schema.names, *map(_texts, self.sample[:1])]
        return self.image_column() is not None or pixel_columns.holds_pixels(rows, options)

    def read(self, node: Node, options: ReadOptions) -> Dataset:
        if not self.count or not self.schema.names:
            raise DataError(f"{node.source} holds no images, and lists none.")
        if (column := self.image_column()) is not None:
            return _read_images(node, self, column, options)
        if not self.hold_pixels(options):
            return read_list(node, self.table(), options)
        sample = list(map(_texts, self.sample))
        layout = pixel_columns.find_layout(self.schema.names, sample, node.source, options)
        return read_pixels(node, layout, _pixel_batches(self, layout), self.count, options)


def _named(value: Any, names: Mapping[int, str]) -> Any:
    """A class number, or a list of them, by name. -1 is no label."""
    if value in (-1, [-1]):
        return None
    if isinstance(value, list):
        return [names.get(number) or number for number in value if number != -1]
    return None if value is None else [names.get(value) or value]


def _texts(row: dict[str, Any]) -> list[str]:
    return [as_text(value) for value in row.values()]


def _count_numbers(value: Any) -> int:
    if isinstance(value, list):
        return len(value) and len(value) * _count_numbers(value[0])
    return isinstance(value, int | float)


def _pixel_batches(typed: TypedColumns, layout: pixel_columns.Layout) -> Iterator[Batch]:
    table, start = typed.table(), 0
    # These are read first, since a Parquet file has one batch size for all who are reading it.
    texts = {column: list(table.cells(column)) for column in layout.others}
    for batch in typed.batches(typed.schema.names, _ROWS_AT_ONCE):
        with reasons(typed.source):
            by_pixel = [batch.column(each).to_numpy(zero_copy_only=False) for each in layout.pixels]
            values = np.array(by_pixel, np.float32).T
        if not in_range(values):
            row = next(row for row, pixels in enumerate(values) if not in_range(pixels))
            raise bad_pixel(_texts(batch.slice(row, 1).to_pylist()[0]), layout, table.place(start + row))
        end = start + len(batch)
        others = {column: cells[start:end] for column, cells in texts.items()}
        yield Batch(range(start + 1, end + 1), values, others)
        start = end


def _read_images(node: Node, typed: TypedColumns, image: str, options: ReadOptions) -> Dataset:
    options.refuse(["images", "exclude", "transpose"], node.source, "it holds whole images")
    names = [name for name in typed.schema.names if name != image]
    first = typed.sample[0]
    plain = [column for column, name in enumerate(names) if not isinstance(first[name], bytes | dict)]
    table = typed.table(names)
    with_names = [column for column, name in enumerate(names) if name in typed.class_names]
    roles = find_roles(table, plain, options)
    roles = roles._replace(labels=[each for each in roles.labels if each in with_names] or roles.labels)
    label_name = names[roles.labels[0]] if roles.labels else ""
    classes = typed.class_names.get(label_name, ())
    if options.classes is not None:  # those names take the place of the file's own
        table, classes = typed.table(names, numbered=label_name), ()
    dataset = build(node, "table", _images(node, typed, image, options))
    dataset = annotate(dataset, table, roles, node, options, classes)
    return dataset if classes else minus_one_as_none(dataset)


def _images(
    node: Node, typed: TypedColumns, column: str, options: ReadOptions
) -> Pixels | Sequence[Original]:
    """Parquet cannot fetch one row, so the images are copied out once."""
    store, packed = StoredBytes(), node.size()
    items: list[Node | Span] = []
    shapes = set()  # of images that are arrays of numbers
    for batch in typed.batches([column], _IMAGES_AT_ONCE):
        with reasons(node.source):
            for value in batch.column(0).to_pylist():
                if isinstance(value, list):
                    shapes.add(np.shape(value))
                    store.add(np.array(value, np.float32).tobytes())
                elif isinstance(value, dict):
                    linked = value["bytes"] is None and value.get("path") and node.parent.find(value["path"])
                    items.append(linked or store.add(value["bytes"] or b""))
                else:
                    items.append(store.add(value or b""))
            check_expansion(store.size, packed)
    if not shapes:
        options.refuse(["shape"], node.source, "it holds image files")
        return OnDemand(items)
    if items or len(shapes) > 1:
        raise DataError(f'{node.source}: the arrays in "{column}" differ in size. Store them as image files.')
    array = store.array(0, np.dtype(np.float32), (typed.count, *shapes.pop()))
    return array_images(array, options.dimensions(), node.source)
