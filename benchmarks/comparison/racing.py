"""Finding a peer's fastest settings, and timing it in turns with edgekit."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from comparison.environments import OURS, PEER_ENVIRONMENT, WORK, Environment
from comparison.figures import Figure

from edgekit import Scout

Settings = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Peer:
    name: str
    environment: Environment
    script: str
    packages: Sequence[str]
    """Those whose versions are reported."""
    inputs: Sequence[object]
    trial_inputs: int
    """How many are enough to choose between settings."""
    divisible: bool = True
    """Processes share photos out. A video they cannot, so each gets the whole, as if there were several videos."""
    settings: Settings = field(default_factory=dict)
    choices: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """For a setting, the values to try, by name."""
    note: str = ""
    at_least: float | None = None
    at_most: float | None = None


def request(inputs: Sequence[object], settings: Settings, log: Path) -> str:
    return json.dumps({"inputs": inputs, "settings": settings, "log": str(log)}, default=str) + "\n"


class Processes(ExitStack):
    """A peer, running once on each set of cores."""

    def __init__(self, peer: Peer, core_sets: list[set[int]]) -> None:
        super().__init__()
        self._peer, self.rows = peer, 0
        self._logs = Path(self.enter_context(tempfile.TemporaryDirectory(dir=WORK)))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        start = partial(subprocess.Popen, peer.environment.command(peer.script), env=PEER_ENVIRONMENT, **pipes)
        self._processes = [
            self.enter_context(start(preexec_fn=partial(os.sched_setaffinity, 0, cores))) for cores in core_sets
        ]

    def ms_each(self, chosen: Mapping[str, str], limit: int | None = None) -> float:
        """Milliseconds for each input. Every process gets as many as the others, so that none waits."""
        peer, count = self._peer, len(self._processes)
        settings = peer.settings | {key: peer.choices[key][name] for key, name in chosen.items()}
        inputs = list(peer.inputs[:limit])
        inputs *= 1 if peer.divisible and len(inputs) % count == 0 else count
        share, start = len(inputs) // count, time.perf_counter()
        for index, process in enumerate(self._processes):
            process.stdin.write(request(inputs[index * share :][:share], settings, self._logs / f"{index}.jsonl"))
        answers = [next((line for line in each.stdout if line.startswith("{")), None) for each in self._processes]
        seconds = time.perf_counter() - start
        if None in answers:
            raise RuntimeError(f"{peer.name} stopped; its error is above")
        self.rows = sum(json.loads(answer)["rows"] for answer in answers) / len(inputs)
        return 1000 * seconds / len(inputs)


def _at_its_best(peer: Peer, stack: ExitStack) -> tuple[Processes, dict[str, str], str, dict[str, float]]:
    """Tries one setting at a time, in one process and in one per core. Gives the winner, and all the trials."""
    cores = os.sched_getaffinity(0)
    layouts = {"one process": [cores]} | (
        {"one process per core": [{core} for core in cores]} if len(cores) > 1 else {}
    )
    trials: dict[str, float] = {}
    winners = []
    for layout, core_sets in layouts.items():
        processes = stack.enter_context(Processes(peer, core_sets))
        best = {key: next(iter(values)) for key, values in peer.choices.items()}

        def trial(chosen: dict[str, str], layout: str = layout, processes: Processes = processes) -> float:
            if (name := _spelled(layout, chosen)) not in trials:
                processes.ms_each(chosen, 2)  # loads the models
                trials[name] = processes.ms_each(chosen, peer.trial_inputs)
            return trials[name]

        for key, values in peer.choices.items():
            best = min((best | {key: name} for name in values), key=trial)
        winners.append((trial(best), processes, best, _spelled(layout, best)))
    winners.sort(key=lambda winner: winner[0])
    for _, loser, _, _ in winners[1:]:
        loser.close()
    return *winners[0][1:], trials


def _spelled(layout: str, chosen: Mapping[str, str]) -> str:
    return ", ".join([*(f"{key} {name}" for key, name in chosen.items()), layout])


def race(
    work: str, unit: str, model: str, source: Path, peers: list[Peer], rounds: int, **options: bool
) -> list[Figure]:
    """Everyone is loaded and warm, and goes from the files to logged rows. `options` are for `Scout.stream`."""
    with ExitStack() as stack:
        scout, rows = stack.enter_context(Scout(model, backend="cpu")), []

        def ours() -> float:
            with tempfile.TemporaryDirectory(dir=WORK) as folder:
                start = time.perf_counter()
                summary = scout.stream(source, Path(folder, "survey.gpkg"), **options).finish()
                seconds, inputs = time.perf_counter() - start, summary.photos + summary.video_frames
            if summary.failures or not summary.measured:
                raise RuntimeError(f"{source}: edgekit failed, or measured nothing, so its time means nothing")
            rows.append(summary.measured / inputs)
            return 1000 * seconds / inputs

        ready = [_at_its_best(peer, stack) for peer in peers]
        runners: list[Callable[[], float]] = [ours, *(partial(each.ms_each, best) for each, best, _, _ in ready)]
        ours()
        our_times, *their_times = zip(*([run() for run in runners] for _ in range(rounds)), strict=True)
    return [
        Figure(
            work=work,
            against=peer.name,
            unit=f"ms a {unit}",
            ours=list(our_times),
            theirs=list(times),
            at_least=peer.at_least,
            at_most=peer.at_most,
            note=f"{peer.note} Fastest: {fastest}.".strip(),
            versions=peer.environment.versions(peer.packages),
            details={
                "model": f"{scout.bundle.name} {scout.bundle.sha256[:12]}",
                "our_versions": OURS.versions(["edgekit-scout", "onnxruntime"]),
                f"rows_per_{unit}": {"ours": rows[0], "theirs": processes.rows},
                "trials_ms": trials,
            },
        )
        for peer, times, (processes, _, fastest, trials) in zip(peers, their_times, ready, strict=True)
    ]
