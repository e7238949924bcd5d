"""Merging what was scouted: position logs, photos and videos, and the files that failed."""

from edgekit.survey.merge_sql import Join, chosen, outranks, ranked, same

# What is live may have no hash, and is then known by how it begins.
_TRACK_IDENTITY = (
    "ifnull(r.sha256, r.source || ifnull((SELECT ifnull(time_utc, '') || lat || ' ' || lon FROM {0}track "
    "WHERE track_id = r.track_id ORDER BY fid LIMIT 1), ''))"
)
_INPUT_IDENTITY = (
    "r.run_id || coalesce(r.sha256, (SELECT organ_id FROM {0}observations WHERE input_id = r.input_id "
    "ORDER BY fid LIMIT 1), r.source || ifnull(r.start_utc, ''))"
)
# The sums only tell apart two scorings that came equally far, as on a CPU and a GPU.
_SCORING = (
    "(SELECT printf('%012d %020d', count(*), sum(ifnull(area_px, 0) + CAST(1e6 * (ifnull(severity_pct, 0) + "
    "ifnull(finder_score, 0)) AS INTEGER))) FROM {0}observations WHERE input_id = {1}.input_id)"
)
_CAPTURE = ("start_utc", "time_source", "track_id")
NOT_MENDED = "NOT EXISTS (SELECT 1 FROM mended WHERE run_id = t.run_id AND organ_id = t.organ_id)"
_OUR_TRACK = "(SELECT ours FROM tracks_map WHERE theirs = t.track_id)"


def merge_tracks(join: Join) -> None:
    """Of two copies of a track that was still growing, the longer stays."""
    join.map_ids("tracks", "track_id", _TRACK_IDENTITY)
    mapped = "JOIN tracks_map m ON m.theirs = t.track_id"
    columns = join.columns("tracks")
    changes = {column: chosen(column, outranks([], columns)) for column in columns}
    join.update("tracks", changes, f"their_tracks t {mapped} WHERE o.track_id = m.ours AND NOT {same(columns)}")
    join.insert("tracks", f"{mapped} WHERE is_new", track_id="m.ours")
    join.run(
        "CREATE TEMP TABLE longer AS SELECT m.ours FROM (SELECT track_id, count(*) n FROM their_track GROUP BY 1) t "
        f"{mapped} LEFT JOIN (SELECT track_id, count(*) n FROM main.track GROUP BY 1) o ON o.track_id = m.ours "
        "WHERE t.n > ifnull(o.n, 0)"
    )
    join.run("DELETE FROM main.track WHERE track_id IN longer")
    join.insert("track", f"CROSS {mapped} WHERE m.ours IN longer ORDER BY t.fid", track_id="m.ours")


def merge_inputs(join: Join) -> None:
    """Gives `inputs_map` a verdict on each input in both: 1 if their scoring of it stays, -1 if ours, 0 if alike."""
    join.map_ids("inputs", "input_id", _INPUT_IDENTITY)
    theirs, ours = (
        ranked([f"{row}.complete", f"{row}.frames_done", _SCORING.format(tables, row), f"{row}.source", f"{row}.path"])
        for tables, row in (("their_", "t"), ("main.", "o"))
    )
    join.run(
        f"UPDATE inputs_map SET verdict = (SELECT CASE WHEN {theirs} = {ours} THEN 0 WHEN {theirs} > {ours} THEN 1 "
        "ELSE -1 END FROM their_inputs t, main.inputs o WHERE t.input_id = theirs AND o.input_id = ours) "
        "WHERE NOT is_new"
    )
    mapped = "JOIN inputs_map m ON m.theirs = t.input_id"
    pairs = f"their_inputs t {mapped} JOIN main.inputs o ON o.input_id = m.ours"
    join.run(
        f"INSERT OR IGNORE INTO main.copies (input_id, path) SELECT m.ours, iif(verdict > 0, o.path, t.path) "
        f"FROM {pairs} WHERE o.path != t.path"
    )
    _update_inputs(join, f"their_inputs t {mapped} WHERE o.input_id = m.ours")
    join.insert("inputs", f"{mapped} WHERE is_new", input_id="m.ours", track_id=_OUR_TRACK)

    known = "SELECT 1 FROM main.copies WHERE input_id = m.ours AND path = t.path"
    join.insert("copies", f"{mapped} WHERE NOT EXISTS ({known})", input_id="m.ours")
    join.run("DELETE FROM main.copies WHERE path = (SELECT path FROM main.inputs WHERE input_id = copies.input_id)")
    join.run("DELETE FROM main.checkpoints WHERE input_id IN (SELECT ours FROM inputs_map WHERE verdict > 0)")
    join.insert("checkpoints", f"{mapped} WHERE is_new OR verdict > 0", input_id="m.ours")


def _update_inputs(join: Join, pairs: str) -> None:
    columns = join.columns("inputs", *_CAPTURE)
    wins = f"verdict > 0 OR verdict = 0 AND {outranks([], columns)}"
    name = "SELECT ifnull(sha256, source) FROM main.tracks"
    their_capture, our_capture = (
        ranked([f"{track} NOTNULL", f"{row}.start_utc", f"{row}.time_source", f"({name} WHERE track_id = {track})"])
        for row, track in (("t", _OUR_TRACK), ("o", "o.track_id"))
    )
    placed = f"{their_capture} > {our_capture}"
    changes = {column: chosen(column, wins) for column in columns}
    changes |= {column: chosen(column, placed) for column in ("start_utc", "time_source")}
    changes["track_id"] = f"iif({placed}, {_OUR_TRACK}, o.track_id)"
    join.update("inputs", changes, f"{pairs} AND (NOT {same(columns)} OR {their_capture} != {our_capture})")


def drop_mended_failures(join: Join) -> None:
    """Lists in `mended` the files that failed in one survey and were scouted in the other, and drops ours of them.

    A survey that holds both a failure and a success for one path saw the file go bad, and so keeps the failure.
    """
    join.run("CREATE TEMP TABLE mended (run_id TEXT, organ_id TEXT, PRIMARY KEY (run_id, organ_id))")
    if not join.count("main.failures") + join.count("their_failures"):
        return
    join.run("CREATE TEMP TABLE scouted (side, run_id TEXT, path, PRIMARY KEY (side, run_id, path))")
    for side in ("main.", "their_"):
        join.run(
            f"INSERT OR IGNORE INTO scouted SELECT '{side}', run_id, replace(path, '\\', '/') || '/' FROM (SELECT "
            f"input_id, path FROM {side}inputs UNION ALL SELECT input_id, path FROM {side}copies) "
            f"JOIN (SELECT input_id, run_id FROM {side}inputs WHERE complete) USING (input_id)"
        )
    # What failed may be a folder. In the order of text, 0 comes right after the slash.
    scouted = (
        "EXISTS (SELECT 1 FROM scouted s WHERE side = '{}' AND s.run_id = f.run_id "
        "AND s.path >= replace(f.path, '\\', '/') || '/' AND s.path < replace(f.path, '\\', '/') || '0')"
    )
    for here, there in (("main.", "their_"), ("their_", "main.")):
        join.run(
            f"INSERT INTO mended SELECT run_id, organ_id FROM {here}failures f WHERE {scouted.format(there)} "
            f"AND NOT {scouted.format(here)} "
            f"AND NOT EXISTS (SELECT 1 FROM {there}failures WHERE run_id = f.run_id AND organ_id = f.organ_id)"
        )
    for table in ("observations", "failures"):
        join.run(f"DELETE FROM main.{table} WHERE (run_id, organ_id) IN mended")
