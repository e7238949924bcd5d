"""Building, checking, choosing and caching engines, on a fake TensorRT that really runs their graphs."""

import logging
import signal
import threading
from contextlib import closing

import fake_tensorrt
import numpy as np
import pytest

from edgekit.backends.executor import GpuError
from edgekit.backends.tensorrt.builder import build_plan
from edgekit.backends.tensorrt.executors import TensorRtExecutors
from edgekit.backends.tensorrt.graphs import whole_request

FINDER = whole_request("finder", 1, (320, 192))
OTHER_SIZE = whole_request("finder", 1, (96, 64))


def spoiling(precisions, change):
    def spoil(precision, outputs):
        if precision in precisions:
            change(outputs[0])

    return spoil


def shift(output):
    output += 4


def one_nan(output):
    output.flat[7] = np.nan


def test_both_precisions_are_timed_and_the_faster_serves_every_size(jetson, verified):
    jetson.run_ms = {"fp16": 400, "int8": 500}
    executors = TensorRtExecutors(verified)
    assert executors.choose(OTHER_SIZE).precision == "fp16"
    assert jetson.builds == ["fp16", "int8", "fp16"]
    assert [(each.run_ms, each.power_mode) for each in executors.records.values()][:2] == [(400, "25W"), (500, "25W")]
    assert jetson.timings_given == [b"", b"+", b"++"]
    assert jetson.workspaces == {512 << 20}
    assert jetson.alive["contexts"] == 0


def test_a_second_start_builds_nothing(built_jetson, verified):
    executors = TensorRtExecutors(verified)
    assert executors.description == {"backend": "tensorrt", "finder": "int8", "assessor": "int8"}
    with closing(executors.load(FINDER)) as engine:
        assert (engine.outputs["edges"].shape, engine.outputs["edges"].dtype) == ((1, 48, 80, 4), np.float16)
    assert built_jetson.builds == []


def test_another_board_jetpack_or_model_has_a_cache_of_its_own(jetson, verified, with_verdict, monkeypatch):
    changes = [
        lambda: None,
        lambda: monkeypatch.setattr(fake_tensorrt, "__version__", "10.3.1"),
        lambda: setattr(jetson.cuda, "driver_version", 13020),
        lambda: setattr(jetson.cuda, "multiprocessors", 4),
        lambda: (jetson.root / "etc/nv_tegra_release").write_text("# R36 (release), REVISION: 4.4,"),
        lambda: (jetson.root / "sys/firmware/devicetree/base/model").write_text("NVIDIA Jetson Orin NX"),
    ]
    folders = {TensorRtExecutors(with_verdict(None)).cache.folder}
    for change in changes:
        change()
        folders.add(TensorRtExecutors(verified).cache.folder)
    assert len(folders) == len(changes) + 1
    (jetson.root / "var/lib/nvpmodel/status").write_text("pmode:0000")
    assert TensorRtExecutors(verified).cache.folder in folders


@pytest.mark.parametrize(("change", "reason"), [(shift, "off the reference"), (one_nan, "not finite")])
def test_a_wrong_int8_engine_gives_way_to_fp16_and_is_not_kept(jetson, verified, caplog, change, reason):
    jetson.spoil = spoiling({"int8"}, change)
    assert TensorRtExecutors(verified).choose(FINDER).precision == "fp16"
    assert "The finder runs in FP16" in caplog.text
    assert reason in caplog.text
    assert [path.name for path in jetson.cache.rglob("*.plan")] == ["finder-1x192x320x3-fp16.plan"]
    with pytest.raises(GpuError, match=reason):
        TensorRtExecutors(verified, "int8").load(FINDER)
    assert jetson.builds == ["fp16", "int8"]


def test_an_int8_build_that_failed_is_tried_again_only_on_request(jetson, verified, caplog):
    jetson.unbuildable = {"int8"}
    assert TensorRtExecutors(verified).choose(FINDER).precision == "fp16"
    assert "could not build the engine: no implementation for a node" in caplog.text
    jetson.unbuildable = set()
    assert TensorRtExecutors(verified).choose(FINDER).precision == "fp16"
    assert TensorRtExecutors(verified, retry=True).choose(FINDER).precision == "int8"
    assert jetson.builds == ["fp16", "int8", "int8"]


def test_each_new_size_is_checked(built_jetson, verified, caplog):
    built_jetson.spoil = spoiling({"int8", "fp16"}, shift)
    with pytest.raises(GpuError, match="finder-1x64x96x3 failed in FP16"):
        TensorRtExecutors(verified).load(OTHER_SIZE)
    built_jetson.spoil = None
    assert TensorRtExecutors(verified).choose(OTHER_SIZE).precision == "fp16"
    assert "finder-1x64x96x3 runs in FP16" in caplog.text


def test_one_wrong_place_in_a_batch_fails_the_engine(built_jetson, verified):
    built_jetson.spoil = spoiling({"fp16"}, lambda output: np.copyto(output[3], output[2]))
    executors = TensorRtExecutors(verified, "float")
    with pytest.raises(GpuError, match="off the reference"):
        executors.load(executors.graphs.crop_request("assessor", 4))


def test_int8_that_export_did_not_verify_is_never_built(jetson, with_verdict):
    bundle = with_verdict(None)
    assert TensorRtExecutors(bundle).choose(FINDER).precision == "fp16"
    assert jetson.builds == ["fp16"]
    with pytest.raises(GpuError, match="--target"):
        TensorRtExecutors(bundle, "int8")


@pytest.mark.parametrize("damaged", ["finder*int8.plan", "finder*int8.json", None])
def test_an_engine_that_is_damaged_or_will_not_load_is_rebuilt(built_jetson, verified, damaged):
    if damaged:
        (path,) = built_jetson.cache.rglob(damaged)
        path.write_bytes(path.read_bytes()[:-9])
    built_jetson.unloadable_plans = int(not damaged)
    next(built_jetson.cache.rglob("timing.cache")).write_bytes(b"damaged")
    TensorRtExecutors(verified).load(FINDER).close()
    assert built_jetson.builds == ["int8"]
    assert built_jetson.timings_given == [b"damaged", b""]


def test_a_cache_that_cannot_be_written_fails_before_the_build(jetson, verified):
    jetson.cache.write_text("a file, not a folder")
    with pytest.raises(GpuError, match="EDGEKIT_CACHE"):
        TensorRtExecutors(verified).load(FINDER)
    assert jetson.builds == []


def test_a_long_build_reports_its_progress(jetson, caplog, monkeypatch):
    monkeypatch.setattr("edgekit.backends.tensorrt.builder.PROGRESS_EVERY_S", 0)
    with caplog.at_level(logging.INFO, "edgekit"):
        build_plan(fake_tensorrt, b"graph")
    assert "Timing tactics, 2 of 2" in caplog.text


def test_a_graph_that_does_not_parse_gives_the_parsers_reason(jetson):
    with pytest.raises(GpuError, match="the graph is empty"):
        build_plan(fake_tensorrt, b"")


def test_ctrl_c_stops_a_build(jetson):
    stopped = threading.Event()

    def interrupt(monitor):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        for _ in range(6000):
            if not monitor.step_complete("Timing tactics", 0):
                return stopped.set()
            stopped.wait(0.005)

    jetson.on_step = interrupt
    with pytest.raises(KeyboardInterrupt):
        build_plan(fake_tensorrt, b"graph")
    assert stopped.wait(30)
