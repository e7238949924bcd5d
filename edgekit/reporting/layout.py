"""A trial's layout sheet: which genotype and replicate each plot holds."""

from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import Path

from edgekit.datasets.classes import spelling_key
from edgekit.datasets.sheets import Row, read_sheet
from edgekit.errors import DatasetError
from edgekit.geo.plot_names import PLOT_COLUMNS, id_matcher
from edgekit.survey.plots import LayoutEntry

GENOTYPE_COLUMNS = (
    *("genotype", "accession_name", "accession", "germplasm_name", "germplasmname", "germplasm"),
    *("clone", "variety", "cultivar", "seed_name", "line", "entry"),
)
REPLICATE_COLUMNS = ("replicate", "rep_number", "rep", "replication", "block_number", "blocknumber", "block")


def fitting_plot_column(rows: Sequence[Row], columns: Sequence[str], plot_ids: Collection[str]) -> str:
    """Sheets often name a plot in several ways. This takes the column that holds the most of `plot_ids`."""
    match = id_matcher(plot_ids)
    return max(columns, key=lambda name: len({match(row.cells[name]) for row in rows} - {None}))


class LayoutSheet:
    """The three columns are found by their usual names, unless they are given."""

    def __init__(
        self,
        path: str | PathLike[str],
        *,
        plot_column: str | None = None,
        genotype_column: str | None = None,
        replicate_column: str | None = None,
    ) -> None:
        given = [spelling_key(name) for name in (plot_column, genotype_column, replicate_column) if name]
        self._rows = read_sheet(Path(path), given, any_of=() if plot_column else PLOT_COLUMNS)
        if not self._rows:
            raise DatasetError(f"{path}: has no plots under its header")

        def present(chosen: str | None, usual: tuple[str, ...]) -> list[str]:
            return [spelling_key(chosen)] if chosen else [name for name in usual if name in self._rows[0].cells]

        self._plot_columns = present(plot_column, PLOT_COLUMNS)
        self.genotype_column = next(iter(present(genotype_column, GENOTYPE_COLUMNS)), None)
        self.replicate_column = next(iter(present(replicate_column, REPLICATE_COLUMNS)), None)

    def names(self) -> set[str]:
        """Everything by which the sheet calls a plot."""
        return {name for row in self._rows for column in self._plot_columns if (name := row.text(column))}

    def entries(self, plot_ids: Collection[str] = (), held: Collection[LayoutEntry] = ()) -> list[LayoutEntry]:
        """By the column that fits `plot_ids`. Where the sheet lacks a column, what is `held` already stays."""
        column = fitting_plot_column(self._rows, self._plot_columns, plot_ids)
        earlier = {entry.plot_id: entry for entry in held}
        entries: dict[str, LayoutEntry] = {}
        for row in self._rows:
            if plot_id := row.text(column):
                entry = earlier.get(plot_id, LayoutEntry(plot_id, None, None))
                if self.genotype_column:
                    entry = entry._replace(genotype=row.text(self.genotype_column))
                if self.replicate_column:
                    entry = entry._replace(replicate=row.text(self.replicate_column))
                if entries.setdefault(plot_id, entry) != entry:
                    raise DatasetError(
                        f"{row.where}: {column} {plot_id} is above too, with another genotype or replicate"
                    )
        return list(entries.values())
