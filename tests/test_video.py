"""The times of frames, and telling a whole video from a damaged one."""

import struct
from dataclasses import replace

import cv2
import pytest
from field_files import patch_box, write_video

from edgekit.errors import InputError
from edgekit.sources.video import Bookmark, Video

CLUSTER = b"\x1f\x43\xb6\x75"
PICTURE = b"\0\0\1\xb6"


def count_frames(path):
    return len(list(Video(path).frames()))


def test_a_matroska_file_whose_sound_outlasts_its_picture_is_whole(tmp_path):
    path = write_video(tmp_path / "clip.mkv", 10)
    content = path.read_bytes()
    one_second = b"\x44\x89\x88" + struct.pack(">d", 1000)
    path.write_bytes(content.replace(one_second, one_second[:3] + struct.pack(">d", 5000)))
    assert Video(path).frame_count == 50
    assert count_frames(path) == 10


def test_a_trimmed_mp4_whose_sound_outlasts_its_picture_is_whole(tmp_path):
    path = write_video(tmp_path / "clip.mp4", 20)
    for box, offset, milliseconds in ((b"mvhd", 16, 5000), (b"tkhd", 20, 1000), (b"elst", 8, 1000)):
        patch_box(path, box, offset, struct.pack(">I", milliseconds))
    assert Video(path).duration_s == pytest.approx(1)
    assert count_frames(path) == 10


@pytest.mark.parametrize("padded", [False, True], ids=["cut", "zeros to the end"])
def test_a_matroska_file_that_was_not_copied_whole_says_so(tmp_path, padded):
    path = write_video(tmp_path / "clip.mkv", 16)
    content = path.read_bytes()
    path.write_bytes(content[: content.rindex(CLUSTER)].ljust(len(content) * padded, b"\0"))
    with pytest.raises(InputError, match="cut short"):
        count_frames(path)


def test_a_frame_that_stops_the_decoder_is_not_taken_for_the_end(tmp_path):
    path = write_video(tmp_path / "clip.mkv", 16)
    parts = path.read_bytes().split(PICTURE)
    path.write_bytes(PICTURE.join(parts[:6]) + b"\xff" * 4 + PICTURE.join(parts[6:]))
    with pytest.raises(InputError, match="only 5 frames"):
        count_frames(path)


def test_a_first_frame_that_is_stamped_early_does_not_delay_the_rest(tmp_path, monkeypatch):
    real = cv2.VideoCapture

    class OpenCv4Capture:
        def __init__(self, *arguments):
            self._capture = real(*arguments)

        def __getattr__(self, name):
            return getattr(self._capture, name)

        def get(self, key):
            return self._capture.get(key) or (-200 if key == cv2.CAP_PROP_POS_MSEC else 0)

    monkeypatch.setattr(cv2, "VideoCapture", OpenCv4Capture)
    assert [frame.time_s for frame in Video(write_video(tmp_path / "clip.mp4", 3)).frames()] == [0, 0.1, 0.2]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_a_bookmark_is_jumped_to_only_if_its_picture_is_there(tmp_path, suffix):
    video = Video(write_video(tmp_path / f"clip{suffix}", 40))
    frames = list(video.frames())
    mark = Bookmark.at(frames[30])
    assert list(map(Bookmark.at, video.frames(after=mark))) == list(map(Bookmark.at, frames[31:]))
    for wrong in (replace(mark, checksum=0), replace(mark, time_s=99)):
        assert [frame.index for frame in video.frames(after=wrong)] == list(range(40))


def test_real_frames_that_follow_skipped_ones_keep_their_time_and_turn(field_samples):
    for path, expected in field_samples("orientation/*.mp4"):
        frame = next(Video(path).frames(lambda index, time_s: index == 1))
        assert frame.time_s == pytest.approx(expected["frame_times_s"][1], abs=1e-3)
        assert list(frame.image.shape[1::-1]) == expected["upright_size"]
