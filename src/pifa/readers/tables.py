"""Tables as spreadsheets save them: with any usual separator, and perhaps a title above."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

_TITLE_LINES = 20  # the header is looked for in so many lines


class Table(NamedTuple):
    heads: list[str]
    """In lower case, with only their letters and digits."""
    rows: dict[int, tuple[str, ...]]
    """By their line's number in the file."""
    separator: str

    def texts(self, head: str) -> list[str]:
        """A column's cells. If two heads are spelled alike, as x0 and x_0 are, the first counts."""
        at = self.heads.index(head)
        return [row[at].strip() if at < len(row) else "" for row in self.rows.values()]

    def numbers(self, heads: list[str]) -> Iterator[list[float] | None]:
        """Each row's numbers, or None if all are empty. Decimals follow a point or a comma."""
        rows = dict(zip(self.rows, zip(*map(self.texts, heads), strict=True), strict=True))
        for mark in "," if self.separator == "," else ",.":
            _refuse_thousands(rows, mark)
        for line, cells in rows.items():
            try:
                yield [float(cell.replace(",", ".")) for cell in cells] if any(cells) else None
            except ValueError:
                raise ValueError(f"line {line} has {[*cells]}, not {len(cells)} numbers") from None


def read_table(content: bytes, is_header: Callable[[list[str]], object]) -> Table | None:
    """The table below the first line that `is_header` accepts, or None if it accepts none."""
    lines = io.StringIO(content.decode("utf-8-sig"), newline="").readlines()
    for at in range(min(len(lines), _TITLE_LINES)):
        for separator in ",;\t ":
            cells = next(csv.reader([lines[at]], delimiter=separator, skipinitialspace=True))
            if is_header(heads := [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]):
                return Table(heads, dict(_rows(lines, at + 1, separator, len(heads))), separator)
    return None


def _rows(
    lines: list[str], first: int, separator: str, width: int
) -> Iterator[tuple[int, tuple[str, ...]]]:
    # Without `strict`, all that follows an unclosed quote would become one cell.
    reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True, strict=True)
    line = first
    try:
        for row in reader:
            line = first + reader.line_num
            if "".join(row[width:]).strip():
                raise ValueError(f"line {line} has more cells than the header")
            if "".join(row).strip():
                yield line, tuple(row)  # unlike a list, it costs the garbage collector nothing
    except csv.Error as error:
        raise ValueError(f"line {line + 1} has a stray quote, or is too long") from error


def _refuse_thousands(rows: dict[int, tuple[str, ...]], mark: str) -> None:
    """Among whole numbers, "1,200" may mean 1200 as well as 1.2, so it is not guessed."""
    marked = [(line, cell) for line, cells in rows.items() for cell in cells if mark in cell]
    among_whole = len(marked) < sum(bool(cell) for cells in rows.values() for cell in cells)
    if among_whole and all(re.fullmatch(r"-?[1-9]\d?[.,]\d{3}", cell) for _, cell in marked):
        for line, cell in marked:
            raise ValueError(
                f"line {line} has {cell}, which may be thousands or decimals. Save it with commas "
                "between the cells, decimal points and no mark of thousands"
            )
