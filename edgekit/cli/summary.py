"""What `edgekit scout` says when it ends."""

from collections.abc import Iterator

from edgekit.geo.plot_names import WHY_UNASSIGNED
from edgekit.runtime.summary import Summary


def summary_lines(summary: Summary, *, every_frame: bool, camera: bool, plots: bool) -> Iterator[str]:
    """The flags say which options were given."""
    has_new = summary.photos or summary.video_frames or summary.measured or summary.unknown or summary.failures
    if has_new or not summary.already_scouted:
        yield from _frames(summary)
        yield _rows(summary)
    else:
        yield "Nothing new to score."
    if camera and summary.projected < summary.located:
        yield (
            f"The vehicle's position stands in {_count(summary.located - summary.projected, 'row')}, for lack of an "
            "organ, a heading, a height or a profile that fits."
        )
    unlabelled = summary.measured + summary.unknown - summary.in_plots - summary.unassigned.total()
    for why, rows in (*summary.unassigned.items(), (None, unlabelled if plots or summary.in_plots else 0)):
        if rows:
            yield f"Unassigned: {rows} of the rows {WHY_UNASSIGNED[why]}."
    if (summary.video_frames or summary.live_frames) and every_frame:
        yield "Video gives a row per frame in which a leaf is seen, so these are not counts of leaves."
    if summary.capped_frames:
        yield f"The finder reached its limit in {_count(summary.capped_frames, 'frame')}, which may hold more."
    yield from _earlier_rows(summary)
    if summary.warnings:
        yield f"Some positions are missing; see the {_count(len(summary.warnings), 'warning')} above."
    if summary.other_runs:
        yield (
            f"The survey also holds {_count(summary.other_runs, 'run')} by another model or with other settings. "
            "Select one run_id before averaging."
        )
    if sent := summary.delivery:
        left = f"; {sent.left} left ({sent.problem}), which the same command sends later" if sent.left else ""
        yield f"MQTT: published {_count(sent.published, 'row')}{left}."


def _frames(summary: Summary) -> Iterator[str]:
    frames = summary.photos + summary.video_frames + summary.live_frames
    time = f"in {summary.seconds:.1f} s" + (f" ({frames / summary.seconds:.1f} a second)" if frames else "")
    if summary.live_frames or summary.gaps:
        gaps = f"{_count(summary.gaps, 'gap')}" + (f" of {summary.gap_s:.1f} s in all" if summary.gaps else "")
        yield f"Scored {_count(summary.live_frames, 'live frame')} {time}; {summary.dropped_frames} dropped; {gaps}."
    else:
        yield f"Scored {_count(summary.photos, 'photo')} and {_count(summary.video_frames, 'video frame')} {time}."


def _rows(summary: Summary) -> str:
    mean = "" if summary.mean_severity_pct is None else f" (mean severity {summary.mean_severity_pct:.1f}%)"
    if summary.mean_severity_pct is not None and summary.indexed:
        mean = f" (mean severity index {summary.mean_severity_pct:.1f}, which is not an area)"
    own = f", {summary.projected} of them the organ's own" if summary.projected else ""
    in_plots = f"; {summary.in_plots} in a plot" if summary.in_plots else ""
    return (
        f"{summary.measured} measured{mean}, {summary.unknown} unknown, {len(summary.failures)} failed; "
        f"{summary.located} with a position{own}{in_plots}."
    )


def _earlier_rows(summary: Summary) -> Iterator[str]:
    if summary.already_scouted:
        yield f"Already in the survey: {_count(summary.already_scouted, 'file')}."
    if summary.copies:
        copy, original = summary.copies[0]
        yield f"Not counted twice: {_count(len(summary.copies), 'identical file')}, such as {copy} (= {original})."
    if summary.changed:
        yield (
            f"Scouted before with other content: {_count(len(summary.changed), 'file')}, such as "
            f"{summary.changed[0]}. The survey holds both results."
        )
    if summary.regeotagged:
        yield f"Gave a new time or position to {_count(summary.regeotagged, 'earlier row')}."
    if summary.replotted:
        yield f"Made {_count(summary.replotted, 'change')} to the plots of earlier rows."


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
