"""Merging observations and their pictures."""

from edgekit.survey.merge_inputs import NOT_MENDED
from edgekit.survey.merge_sql import Join, chosen, outranks, same

_KEY = ("run_id", "organ_id")
# A place or a plot may be given after scouting, to one copy only. Each is taken whole, from the copy that knows more.
_TIME = ("time_utc", "time_source")
_POSITION = ("lat", "lon", "geom", "position_source", "position_kind", "fix_quality", "accuracy_m", "area_cm2")
_PLOT = ("plot_id", "plot_source")
_LEVELS = ("plant_id", "root_id", "slice_id")
_PLACE_MERITS = ("{0}.lat NOTNULL", "{0}.position_kind IS 'organ'", "{0}.time_utc NOTNULL", "-{0}.accuracy_m")
_PLOT_MERITS = ("{0}.plot_source IS 'conflict'", "{0}.plot_id NOTNULL", *_PLACE_MERITS)
_MEASUREMENT = ("frame", "box_xyxy", "status", "label", "severity_pct")
# Another backend may number a frame's organs otherwise. The camera's position holds for all of them.
_SAME_SPOT = (
    "o.frame IS t.frame AND (o.box_xyxy IS t.box_xyxy OR o.position_kind IS NOT 'organ' AND t.position_kind IS NOT "
    "'organ' OR abs(json_extract(o.box_xyxy, '$[0]') - json_extract(t.box_xyxy, '$[0]')) + "
    "abs(json_extract(o.box_xyxy, '$[1]') - json_extract(t.box_xyxy, '$[1]')) < 16)"
)
_MAPPED = "LEFT JOIN inputs_map m ON m.theirs = t.input_id"


def merge_rows(join: Join) -> None:
    """An input's rows all come from one scoring of it, since two may divide the same leaves into different rows."""
    outdated = (
        "SELECT fid FROM main.observations o WHERE input_id IN (SELECT ours FROM inputs_map WHERE verdict > 0) "
        f"AND NOT EXISTS (SELECT 1 FROM their_observations t WHERE {same(_KEY)})"
    )
    for table in ("pictures", "observations"):
        join.run(f"DELETE FROM main.{table} WHERE fid IN ({outdated})")
    _reconcile(join)

    # In two steps, because SQLite would first buffer every row if the query read the table that it fills.
    join.run("CREATE TEMP TABLE fresh (fid INTEGER PRIMARY KEY)")
    join.run(
        f"INSERT INTO fresh SELECT t.fid FROM their_observations t {_MAPPED} WHERE ifnull(verdict, 0) >= 0 "
        f"AND (t.status != 'failed' OR {NOT_MENDED}) "
        f"AND NOT EXISTS (SELECT 1 FROM main.observations o WHERE {same(_KEY)})"
    )
    join.insert("observations", f"{_MAPPED} WHERE t.fid IN fresh ORDER BY t.fid", input_id="m.ours")

    join.run("CREATE TEMP TABLE unpictured (theirs INTEGER PRIMARY KEY, ours)")
    join.run(
        "INSERT INTO unpictured SELECT t.fid, o.fid FROM their_observations t CROSS JOIN main.observations o "
        f"WHERE EXISTS (SELECT 1 FROM their_pictures WHERE fid = t.fid) AND {same((*_KEY, *_MEASUREMENT))} "
        "AND NOT EXISTS (SELECT 1 FROM main.pictures WHERE fid = o.fid)"
    )
    join.insert("pictures", "JOIN unpictured u ON u.theirs = t.fid", fid="u.ours")


def _reconcile(join: Join) -> None:
    """Settles, in place, the organs that both have and that differ."""
    place, plot = (*_TIME, *_POSITION), (*_PLOT, *_LEVELS)
    rest = join.columns("observations", "input_id", *_KEY, *place, *plot)
    join.run(
        f"CREATE TEMP TABLE pairs AS SELECT o.fid AS ours, t.fid AS theirs, {same(_MEASUREMENT)} AS alike, "
        f"ifnull({_SAME_SPOT}, 0) AS same_spot, iif(verdict, verdict > 0, {outranks([], rest)}) AS takes_row, "
        f"{outranks(_PLACE_MERITS, place)} AS takes_place, {outranks(_PLOT_MERITS, (*place, *plot))} AS takes_plot, "
        "o.lat != t.lat OR o.lon != t.lon AS moved, o.plot_id != t.plot_id AS replotted "
        f"FROM their_observations t CROSS JOIN main.observations o ON {same(_KEY)} {_MAPPED} "
        f"WHERE NOT {same((*rest, *place, *plot))}"
    )
    for subject, disputed in (("measurement", "NOT alike"), ("position", "moved"), ("plot", "replotted")):
        if count := join.count(f"pairs WHERE {disputed}"):
            join.disputes[subject] += count
    join.run("DELETE FROM main.pictures WHERE fid IN (SELECT ours FROM pairs WHERE takes_row AND NOT alike)")
    takes_place, takes_plot = (f"iif(same_spot, {takes}, takes_row)" for takes in ("takes_place", "takes_plot"))
    changes = {
        column: chosen(column, theirs_wins, fills)
        for columns, theirs_wins, fills in (
            (rest, "takes_row", "alike"),
            (_TIME, takes_place, "same_spot"),
            (_POSITION, takes_place, "0"),
            (_PLOT, takes_plot, "0"),
            (_LEVELS, takes_plot, "same_spot"),
        )
        for column in columns
    }
    join.update("observations", changes, "pairs p JOIN their_observations t ON t.fid = p.theirs WHERE o.fid = p.ours")
