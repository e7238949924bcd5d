"""Merging what people added: plot maps, trial layouts and corrections."""

from edgekit.errors import SurveyError
from edgekit.survey.merge_sql import Join, same

_SAME_OUTLINE_DEGREES = 1e-7  # about 1 cm; two machines may round a projection differently
_DECISION = ("run_id", "organ_id", "created_utc", "reviewer", "verdict", "label", "severity_pct")
_ADVICE = (
    "If it is one trial, give both surveys the right {} with `edgekit plots`. "
    "If they are two, their plots would be averaged together, so keep them apart"
)


def merge_plots(join: Join) -> None:
    ours, theirs = _outlines(join, "main.plots"), _outlines(join, "their_plots")
    differing = sorted(plot_id for plot_id in ours.keys() & theirs.keys() if ours[plot_id] != theirs[plot_id])
    if moved := [plot_id for plot_id in differing if not _coincide(ours[plot_id], theirs[plot_id])]:
        raise SurveyError(f"{_plots(moved)} another outline in another survey. {_ADVICE.format('map')}")
    for plot_id in differing:
        if theirs[plot_id] > ours[plot_id]:
            join.run("DELETE FROM main.plots WHERE plot_id = ?", (plot_id,))
    join.insert("plots", "WHERE t.plot_id NOT IN (SELECT plot_id FROM main.plots) ORDER BY t.fid")


def merge_layout(join: Join) -> None:
    differs = " OR ".join(f"o.{column} != t.{column}" for column in ("genotype", "replicate"))
    rows = join.run(f"SELECT plot_id FROM their_layout t JOIN main.layout o USING (plot_id) WHERE {differs} ORDER BY 1")
    if plots := [row[0] for row in rows]:
        raise SurveyError(
            f"{_plots(plots)} another genotype or replicate in another survey. {_ADVICE.format('layout')}"
        )
    join.unite("layout", ["plot_id"])


def merge_corrections(join: Join) -> None:
    """All are kept, and an undoing holds for both copies. The last in the table stands, so rivals go in time order."""
    lacks = "SELECT run_id, organ_id FROM {} {} WHERE NOT EXISTS (SELECT 1 FROM {} {} WHERE " + same(_DECISION) + ")"
    ours, theirs = ("main.corrections", "o"), ("their_corrections", "t")
    join.run(f"CREATE TEMP TABLE rivals AS {lacks.format(*ours, *theirs)} INTERSECT {lacks.format(*theirs, *ours)}")
    join.unite("corrections", _DECISION, ["-julianday({0}.undone_utc)"])
    if count := join.count("rivals"):
        join.disputes["correction"] += count
        join.renumber("corrections", "(run_id, organ_id) IN rivals", ", ".join(_DECISION))


def _outlines(join: Join, table: str) -> dict[str, list[bytes]]:
    outlines: dict[str, list[bytes]] = {}
    for plot_id, outline in join.run(f"SELECT plot_id, geom FROM {table} WHERE geom NOTNULL ORDER BY geom"):
        outlines.setdefault(plot_id, []).append(outline)
    return outlines


def _coincide(*outlines: list[bytes]) -> bool:
    from shapely import GeometryCollection, hausdorff_distance

    from edgekit.geo.plot_files import geopackage_geometry

    first, second = (GeometryCollection([geopackage_geometry(part) for part in parts]) for parts in outlines)
    return bool(hausdorff_distance(first, second) < _SAME_OUTLINE_DEGREES)


def _plots(plot_ids: list[str]) -> str:
    return f"plot {plot_ids[0]} has" if len(plot_ids) == 1 else f"{len(plot_ids)} plots, such as {plot_ids[0]}, have"
