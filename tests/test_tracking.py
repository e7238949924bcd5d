"""Each leaf once: small rendered videos with known leaves, through `Scout.stream` and `Follower`."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from field_files import leaf_picture, write_photo, write_video

import edgekit
from edgekit.records import Declined
from edgekit.runtime.following import Follower
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import render_leaf
from edgekit.scenes.root_slices import render_slice
from edgekit.scenes.soil import render_soil
from edgekit.sources.video import Frame
from edgekit.survey import Survey
from edgekit.vision.decode import read_image
from edgekit.vision.detections import Detections

WIDTH, HEIGHT, SPACING, LEAVES, FPS = 384, 224, 170, 8, 30
END = SPACING * LEAVES - WIDTH


@cache
def strip(seed=0):
    rng = np.random.default_rng(seed)
    canvas = Canvas(render_soil(rng, HEIGHT + 40, SPACING * LEAVES))
    for leaf in range(LEAVES):
        cutout = render_leaf(rng, 200, 6 * leaf, shape="ovate")
        canvas.place(cutout, ((leaf + 0.5) * SPACING, 132 + 20 * (-1) ** leaf), 110, rng.uniform(0, 360))
    return canvas.image


def view(left, top=20, seed=0):
    left, top = round(min(max(left, 0), END)), round(top)
    return strip(seed)[top : top + HEIGHT, left : left + WIDTH].copy()


def write_pass(path, lefts, fps=FPS):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), fps, (WIDTH, HEIGHT))
    for left in lefts:
        writer.write(view(left))
    writer.release()
    return path


def follow(examiner, images, **options):
    follower = Follower(examiner, **options)
    leaves = [leaf for at, image in enumerate(images) for leaf in follower.push(Frame(at, at / FPS, image))]
    return leaves + follower.flush()


def stored(path):
    with Survey(path) as survey:
        return list(survey.observations())


class Unreliable:
    """The real networks, with a fault laid over what they say in each look."""

    def __init__(self, pipeline, found=lambda look, found: found, verdict=lambda look, verdict: verdict):
        self.manifest, self.is_close_up, self.looks = pipeline.manifest, pipeline.is_close_up, 0
        self._pipeline, self._found, self._verdict = pipeline, found, verdict

    def find(self, image, min_score):
        self.looks += 1
        return self._found(self.looks, self._pipeline.find(image, self.manifest.finder.min_score))

    def measure(self, image, found, **options):
        return [each and self._verdict(self.looks, each) for each in self._pipeline.measure(image, found, **options)]


@pytest.mark.parametrize(
    ("lefts", "shake_px"),
    [
        (np.linspace(0, END, 150), 0),
        (np.linspace(0, END, 9), 0),
        (np.interp(np.arange(150), [0, 20, 130, 149], [0, 450, 450, END]), 18),
        (np.interp(np.arange(100), [0, 40, 60, 99], [0, 600, 330, END]), 0),
    ],
    ids=["slow", "fast", "hovering with shake", "backing up"],
)
def test_each_leaf_of_a_pass_comes_once(scout, lefts, shake_px):
    shakes = np.random.default_rng(0).uniform(-shake_px, shake_px, (len(lefts), 2))
    lefts = np.clip(lefts + shakes[:, 0], 0, END)
    leaves = follow(scout.pipeline, map(view, lefts, 20 + shakes[:, 1]))
    middles = [lefts[leaf.view.frame] + np.mean(leaf.view.organ.box_xyxy[::2]) for leaf in leaves]
    assert sorted(int(middle // SPACING) for middle in middles) == list(range(LEAVES))
    assert all(leaf.view.is_whole for leaf in leaves)


@pytest.mark.parametrize("frames", [1, 2, 25])
def test_a_short_clip_gives_its_leaves_with_their_views_and_pictures(scout, tmp_path, frames):
    rows = list(scout.stream(write_video(tmp_path / "clip.mp4", frames), tmp_path / "survey.gpkg"))
    assert [(row.status, row.views) for row in rows] == [("measured", frames)]
    with Survey(tmp_path / "survey.gpkg") as survey:
        mask = survey.pictures(rows[0]).mask
    assert rows[0].severity_pct == pytest.approx(100 * (mask == 2).sum() / (mask > 0).sum())


def test_a_cut_brings_new_leaves_and_a_flash_does_not(scout):
    first, other, flash = view(0)[:, :340], view(340, seed=1)[:, :340], np.full((HEIGHT, 340, 3), 255, np.uint8)
    assert len(follow(scout.pipeline, [first] * 20 + [other] * 20)) == 4
    assert len(follow(scout.pipeline, [first] * 20 + [flash] * 10 + [first] * 20)) == 2
    assert len(follow(scout.pipeline, [first, other])) == 4


@pytest.mark.parametrize(("seed", "severity_pct"), [(0, 30), (2, 30), (3, 10), (8, 30)])
def test_a_leaf_that_overflows_the_frame_gives_one_row_and_its_spots_none(scout, seed, severity_pct):
    rng = np.random.default_rng(seed)
    canvas = Canvas(render_soil(rng, 400, 512))
    canvas.place(render_leaf(rng, 1100, severity_pct, shape="ovate", disease="spots"), (256, 200), 1100, 15)
    [leaf] = follow(scout.pipeline, [canvas.image] * 12)
    assert leaf.view.organ.severity_pct == pytest.approx(100 * canvas.lesion.sum() / canvas.instances.sum(), abs=7)


@pytest.mark.parametrize("name", ["pd_014", "pd_026", "pd_106"])
def test_real_foliage_is_not_taken_for_one_leaf_with_gaps_for_lesions(scout, data_dir, name):
    image = read_image(data_dir / "canopy" / "plantdoc-boxes" / "images" / f"{name}.jpg")
    followed = [leaf.view.organ for leaf in follow(scout.pipeline, [image] * 6) if leaf.view.organ]
    for organs in (scout.pipeline.examine(image).organs, followed):
        assert len(organs) >= 4
        assert max(organ.area_px for organ in organs) < 0.3 * image[..., 0].size


def test_a_flicker_gives_no_row_and_missed_looks_no_second_one(scout):
    def unsteady(look, found):
        return found[np.full(len(found), look == 4) | ((found.boxes[:, 0] < SPACING) & (look % 8 < 3))]

    assert len(follow(Unreliable(scout.pipeline, unsteady), [view(0)[:, :340]] * 120)) == 1


def test_leaves_that_the_finder_doubts_are_kept(scout):
    def doubtful(look, found):
        return Detections(found.boxes, np.full(len(found), 0.9 * scout.bundle.manifest.finder.min_score))

    assert len(follow(Unreliable(scout.pipeline, doubtful), [view(0)[:, :340]] * 30)) == 2


def test_one_bad_view_decides_nothing(scout):
    def glitch(look, organ):
        return replace(organ, severity_pct=99, label="glitch", sharpness=1e9) if look == 2 else organ

    [sound] = follow(scout.pipeline, [leaf_picture()] * 20)
    [leaf] = follow(Unreliable(scout.pipeline, verdict=glitch), [leaf_picture()] * 20)
    assert (leaf.view.organ.severity_pct, leaf.view.organ.label) == (
        sound.view.organ.severity_pct,
        sound.view.organ.label,
    )


@pytest.mark.parametrize(("sharp_from", "reason"), [(12, None), (999, "blurred")])
def test_a_leaf_is_unknown_only_if_it_is_never_seen_well(scout, sharp_from, reason):
    def focusing(look, organ):
        return organ if look >= sharp_from else Declined(organ.box_xyxy, "blurred")

    [leaf] = follow(Unreliable(scout.pipeline, verdict=focusing), [leaf_picture()] * 90)
    assert (leaf.view.declined and leaf.view.declined.reason) == reason


@pytest.mark.parametrize("empty_frames", [0, 20])
def test_live_organs_shown_in_turn_each_come_once_while_they_are_held(scout, empty_frames):
    rng = np.random.default_rng(0)
    table, follower, given, at = render_soil(rng, 288, 384), Follower(scout.pipeline, live=True), [], 0
    for severity in (5, 25, 12):
        canvas = Canvas(table)
        canvas.place(render_leaf(rng, 220, severity, shape="ovate"), (192, 144), 220, 3 * severity)
        for image, frames in ((canvas.image, 80), (table, empty_frames)):
            frames_kept = [frame for frame in range(at, at + frames) if frame % 5 < 3]
            given += [frame - at for frame in frames_kept for _ in follower.push(Frame(frame, frame / FPS, image))]
            at += frames
    assert len(given) == 3
    assert max(given) < 2 * FPS
    assert follower.flush() == []


def test_clean_root_slices_shown_in_turn_each_come_once_though_they_look_alike():
    rng = np.random.default_rng(0)
    table, pictures = render_soil(rng, 288, 384), []
    with edgekit.Scout("cassava-root") as roots:
        for necrosis_pct in (0, 0, 1, 0):
            canvas, angle = Canvas(table), rng.uniform(0, 360)
            for part in render_slice(rng, 180, necrosis_pct):
                canvas.place(part, (192, 144), part.alpha.shape[1], angle)
            pictures += [canvas.image] * 7 + [table] * 2
        follower = Follower(roots.pipeline, live=True)
        given = [at // 9 for at, image in enumerate(pictures) for _ in follower.push(Frame(at, at / 5, image))]
        assert (given, follower.flush()) == ([0, 1, 2, 3], [])


@pytest.mark.parametrize("checkpoint", ["kept", "unreadable"])
def test_a_resumed_video_ends_as_an_unbroken_one_on_any_number_of_cores(scout, tmp_path, monkeypatch, checkpoint):
    clip, survey = write_pass(tmp_path / "pass.mp4", np.linspace(0, END, 40), fps=4), tmp_path / "survey.gpkg"
    monkeypatch.setattr("edgekit.runtime.relay.LOOKS_PER_CHECKPOINT", 7)
    monkeypatch.setattr("edgekit.runtime.batch.usable_cores", lambda: 1)
    unbroken = list(scout.stream(clip, tmp_path / "unbroken.gpkg"))
    monkeypatch.setattr("edgekit.runtime.batch.usable_cores", lambda: 4)
    absorb, frames = Follower.absorb, []

    def crash_once(self, image, look, *rest):
        frames.append(look.frame)
        if len(frames) == 32:
            raise MemoryError
        return absorb(self, image, look, *rest)

    monkeypatch.setattr(Follower, "absorb", crash_once)
    with pytest.raises(MemoryError):
        scout.stream(clip, survey).finish()
    kept, looks = stored(survey), len(frames)
    if checkpoint == "unreadable":
        with closing(sqlite3.connect(survey)) as sql, sql:
            sql.execute("UPDATE checkpoints SET state = x'80'")
    assert 0 < len(kept) < len(unbroken) == LEAVES
    assert kept + list(scout.stream(clip, survey)) == stored(survey) == unbroken
    assert frames[looks] == (28 if checkpoint == "kept" else 0)


def test_two_scouts_and_annotated_pictures_change_no_row(scout, tmp_path):
    clip, survey = write_pass(tmp_path / "pass.mp4", np.linspace(0, END, 16), fps=2), tmp_path / "survey.gpkg"
    alone = list(scout.stream(clip, tmp_path / "alone.gpkg"))
    one, other = iter(scout.stream(clip, survey)), iter(scout.stream(clip, survey, annotated=tmp_path / "marked"))
    assert len([next(one), *other, *one]) == len(alone)
    assert stored(survey) == alone


def test_tracking_scores_a_video_anew_but_not_the_photos(scout, tmp_path):
    card, survey = tmp_path / "card", tmp_path / "survey.gpkg"
    write_photo(card / "a.jpg", leaf_picture())
    write_video(card / "clip.mp4", 3)
    photo, *per_frame = scout.stream(card, survey, every_frame=True)
    write_photo(card / "b.jpg", leaf_picture()[::-1])
    new_photo, *_, tracked = scout.stream(card, survey)
    assert [(row.frame, row.views) for row in per_frame] == [(0, 1), (1, 1), (2, 1)]
    assert new_photo.run_id == photo.run_id == per_frame[0].run_id != tracked.run_id
    assert list(scout.stream(card, survey)) == list(scout.stream(card, survey, every_frame=True)) == []
