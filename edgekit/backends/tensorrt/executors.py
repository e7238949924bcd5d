"""Choosing, building and checking the engines that scouting runs."""

import logging
from time import perf_counter

from edgekit.backends import board
from edgekit.backends.executor import GpuError, Request
from edgekit.backends.tensorrt.builder import build_plan
from edgekit.backends.tensorrt.cache import EngineCache, Record
from edgekit.backends.tensorrt.engine import Engine
from edgekit.backends.tensorrt.graphs import BundleGraphs, label
from edgekit.backends.tensorrt.library import import_tensorrt
from edgekit.backends.tensorrt.probes import make_probe, worst_error
from edgekit.backends.tensorrt.trials import describe_gpu, try_plan
from edgekit.bundle import Bundle
from edgekit.graphs.tensorrt import EnginePrecision
from edgekit.manifest import Network, PrecisionChoice

_log = logging.getLogger("edgekit")


class TensorRtExecutors:
    """The `Executors` of one bundle. Whatever is not in the cache is built and checked when it is first asked for.

    An INT8 engine that failed stays failed, so that each start does not spend minutes on it, unless `retry`.
    """

    def __init__(self, bundle: Bundle, precision: PrecisionChoice = "auto", *, retry: bool = False) -> None:
        if bundle.manifest.preset == "unet":
            raise GpuError(f"{bundle.path}: the paper's UNet runs on the CPU only")
        self._trt, self._precision, self._retry = import_tensorrt(), precision, retry
        self.graphs = BundleGraphs(bundle)
        if bundle.manifest.xplnet and "xplnet" not in self.graphs.cuts:
            _log.warning("%s: the kernels lack this xPLNet's first layer, so it runs on the CPU.", bundle.path)
        machine = {"board": board.board_model(), "jetson_linux": board.jetson_linux(), **describe_gpu()}
        self.cache = EngineCache({"tensorrt": self._trt.__version__, **machine}, bundle.sha256)
        self.records: dict[tuple[str, EnginePrecision], Record] = {}
        """Of every engine considered so far, by its label and precision."""
        self._candidates = {network: self._allowed(network) for network in self.graphs.cuts}
        self._chosen: dict[Network, EnginePrecision] = {}

    @property
    def description(self) -> dict[str, str]:
        return {"backend": "tensorrt", **{str(network): self._fastest(network) for network in self.graphs.cuts}}

    def choose(self, request: Request) -> Record:
        """The engine that serves a request: in its network's precision, or else in FP16."""
        wanted = self._fastest(request.network)
        record = self._record(request, wanted)
        if record.fault and wanted == "int8" and self._precision == "auto":
            _log.warning("%s runs in FP16, as its INT8 engine failed: %s", record.engine, record.fault)
            record = self._record(request, "fp16")
        if record.fault:
            raise GpuError(_faults([record]))
        return record

    def load(self, request: Request) -> Engine:
        record = self.choose(request)
        try:
            return self._open(record)
        except GpuError as error:
            _log.warning("Rebuilding %s: %s", record.engine, error)
        self.records[record.engine, record.precision] = self._build(request, record.precision)
        return self._open(self.choose(request))

    def close(self) -> None:
        """Each engine has a runtime of its own, and frees it."""

    def _allowed(self, network: Network) -> list[EnginePrecision]:
        if network == "xplnet":  # export verifies no INT8 graph of it for TensorRT
            return ["fp16"]
        verified = self.graphs.precisions(network)
        if self._precision == "int8" and "int8" not in verified:
            raise GpuError(
                f"{self.graphs.bundle.path}: has no INT8 {network} that was verified for TensorRT. "
                "Export it with --target, or leave out --precision"
            )
        return verified if self._precision == "auto" else ["int8" if self._precision == "int8" else "fp16"]

    def _fastest(self, network: Network) -> EnginePrecision:
        """One race, at the typical shape, settles every shape: it halves the builds, and batches then agree."""
        if network not in self._chosen:
            request = self.graphs.typical_request(network)
            records = [self._record(request, precision) for precision in self._candidates[network]]
            passed = [record for record in records if not record.fault]
            if not passed:
                raise GpuError(_faults(records))
            self._chosen[network] = min(passed, key=lambda record: record.run_ms or 0).precision
            if failed := [record for record in records if record.fault]:
                _log.warning("The %s runs in %s, as %s", network, self._chosen[network].upper(), _faults(failed))
        return self._chosen[network]

    def _record(self, request: Request, precision: EnginePrecision) -> Record:
        key = label(request), precision
        if key not in self.records:
            record = self.cache.record(*key)
            self.records[key] = record if record and self._stands(record) else self._build(request, precision)
        return self.records[key]

    def _stands(self, record: Record) -> bool:
        if record.fault:
            return record.precision == "int8" and not self._retry
        return self.cache.plan(record) is not None

    def _open(self, record: Record) -> Engine:
        plan = self.cache.plan(record)
        if plan is None:
            raise GpuError("its cached engine is missing or damaged")
        return Engine(self._trt, plan)

    def _build(self, request: Request, precision: EnginePrecision) -> Record:
        self.cache.prepare()
        _log.info("Building %s in %s. This is done once, and can take minutes.", label(request), precision.upper())
        graph, started = self.graphs.graph(request, precision).SerializeToString(), perf_counter()
        probe = make_probe(self.graphs, request, precision)
        built = error = run_ms = fault = None
        try:
            built = build_plan(self._trt, graph, timing_cache=self.cache.timings())
            outputs, run_ms = try_plan(self._trt, built.plan, {request.input.name: probe.input})
            error = worst_error(probe.expected, outputs)
            if error == float("inf"):
                error, fault = None, "its answers are missing or not finite"
            elif error > probe.limit:
                fault = f"its answers are {error:.1%} off the reference, where {probe.limit:.1%} is allowed"
        except GpuError as failure:
            fault = str(failure)
        # The timings of a wrong engine would steer the next build to the same kernels.
        if built and built.timing_cache and not fault:
            self.cache.store_timings(built.timing_cache)
        record = Record(
            engine=label(request),
            precision=precision,
            fault=fault,
            error=error,
            error_limit=probe.limit,
            run_ms=run_ms,
            build_s=round(perf_counter() - started, 1),
            power_mode=board.power_mode(),
        )
        return self.cache.store(record, built.plan if built else None)


def _faults(records: list[Record]) -> str:
    return "; ".join(f"{each.engine} failed in {each.precision.upper()}: {each.fault}" for each in records)
