import os
import threading
import time

import cv2
import pytest
from field_files import leaf_picture, write_video

from edgekit.errors import InputError
from edgekit.sources.watched import WatchedFolder

SETTLE_S = 0.02


class Watch:
    def __init__(self, folder, settle_s=SETTLE_S):
        self.folder, self.stop = folder, threading.Event()
        self.files = WatchedFolder(folder, settle_s).files(self.stop)

    def rounds(self, count):
        """The files that this many looks at the folder give."""
        found = [file for _ in range(count) for file in iter(self.files.__next__, None)]
        return [file.path.relative_to(self.folder).as_posix() for file in found]

    def next(self):
        deadline = time.monotonic() + 60
        while not (found := self.rounds(1)):
            assert time.monotonic() < deadline
        return found


def picture(suffix, seed=0):
    return cv2.imencode(suffix, leaf_picture(seed))[1].tobytes()


def test_each_photo_is_given_once_wherever_and_however_it_arrives(tmp_path):
    (tmp_path / "old.JPG").write_bytes(picture(".jpg") + b"what a phone adds")
    (tmp_path / "loop").symlink_to(tmp_path)
    watch = Watch(tmp_path)
    assert watch.next() == ["old.JPG"]

    (tmp_path / "day 2/row 1").mkdir(parents=True)
    for name in ("day 2/row 1/new.jpg.part", ".hidden.jpg", "notes.txt", "old.annotated.jpg"):
        (tmp_path / name).write_bytes(picture(".jpg"))
    assert watch.rounds(5) == []
    (tmp_path / "day 2/row 1/new.jpg.part").rename(tmp_path / "day 2/row 1/new.jpg")
    assert watch.next() == ["day 2/row 1/new.jpg"]

    (tmp_path / "old.JPG").write_bytes(picture(".jpg", seed=1))
    assert watch.next() == ["old.JPG"]
    assert watch.rounds(5) == []
    watch.stop.set()
    assert list(watch.files) == []


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".mp4", ".avi", ".mkv"])
@pytest.mark.parametrize("reserved", [False, True])
def test_a_copy_that_pauses_is_given_only_when_whole(tmp_path, suffix, reserved):
    is_video = suffix in (".mp4", ".avi", ".mkv")
    content = write_video(tmp_path / f".a{suffix}", 2).read_bytes() if is_video else picture(suffix)
    watch = Watch(tmp_path)
    with (tmp_path / f"a{suffix}").open("wb", buffering=0) as copy:
        copy.truncate(len(content) * reserved)
        half = 0 if reserved else len(content) // 2
        copy.write(content[:half])
        assert watch.rounds(6) == []
        copy.write(content[half:])
    assert watch.next() == [f"a{suffix}"]


def test_a_file_that_stays_cut_short_is_handed_on_to_fail_aloud(tmp_path):
    (tmp_path / "a.jpg").write_bytes(picture(".jpg")[:2000])
    assert Watch(tmp_path, settle_s=0.001).next() == ["a.jpg"]


def test_a_card_that_is_taken_out_and_put_back_is_watched_again(tmp_path, caplog):
    card = tmp_path / "card"
    with pytest.raises(InputError, match="no such folder"):
        WatchedFolder(card)
    card.mkdir()
    watch = Watch(card)
    card.rmdir()
    assert watch.rounds(3) == []
    assert len(caplog.records) == 1
    card.mkdir()
    (card / "a.png").write_bytes(picture(".png"))
    os.utime(card / "a.png", (0, 4e9))  # from a camera whose clock is decades fast
    assert watch.next() == ["a.png"]
