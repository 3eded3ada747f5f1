"""Scoring what a live node answered."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from cmpr_ros.errors import InputError
from cmpr_ros.evaluation.metrics import measure, percentiles
from cmpr_ros.evaluation.queries import Protocol
from cmpr_ros.localization.results import Result
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.recordings.recording import Recording


@dataclass(frozen=True)
class Outcome:
    """What came back: the answered images with their latencies, and the node's own report."""

    sent: Mapping[str, int]
    """The number of images, by camera."""
    answers: list[tuple[Result, float]]
    facts: dict[str, str]
    map_ids: frozenset[str] = frozenset()
    """The identities of the maps that the node said it used."""

    def is_about(self, stored: Map) -> bool:
        """Whether all answers name this map's keyframes."""
        ids = (candidate.id for result, _ in self.answers for candidate in result.candidates)
        return self.map_ids <= {stored.manifest.identity} and all(i < len(stored) for i in ids)


def score(outcome: Outcome, recording: Recording) -> tuple[list[str], dict[str, object]]:
    """Lines to print, and the same as data. Recall needs true poses and the node's map."""
    sent = sum(outcome.sent.values())
    latency = percentiles(1000 * np.array([seconds for _, seconds in outcome.answers]), 99)
    if latency is None:
        raise InputError(
            f"none of {sent} images was answered: {outcome.facts.get('reason', 'stopped')}"
        )
    dropped = sent - len(outcome.answers)
    data: dict[str, object] = {"sent": sent, "dropped": dropped, "round_trip_ms": latency}
    lines = [
        f"{sent} images sent, {dropped} dropped; round trip median "
        f"{latency['median']:.0f} ms, p99 {latency['p99']:.0f} ms on {outcome.facts['device']}"
    ]
    if len(outcome.sent) > 1:
        answered = Counter(result.camera for result, _ in outcome.answers)
        data["by_camera"] = {
            name: {"sent": count, "dropped": count - answered[name]}
            for name, count in sorted(outcome.sent.items())
        }
        lines += [
            f"  {name}: {count} sent, {count - answered[name]} dropped"
            for name, count in sorted(outcome.sent.items())
        ]
    if (truth := recording.poses_if_any()) is None:
        return [*lines, "recall needs the recording's poses; give them with --poses"], data
    try:
        stored = Map(outcome.facts["map"])
    except (InputError, OSError) as error:
        return [*lines, f"recall needs the node's map on this computer, but {error}"], data
    if not outcome.is_about(stored):
        return [
            *lines,
            f"no recall: {stored.folder} is not the map that gave every answer; "
            "call the node's reload_map service, and replay again",
        ], data
    protocol = Protocol(stored, recording, truth, single=outcome.facts["tracking"] != "True")
    queries = []
    for result, seconds in outcome.answers:
        if (barred := protocol.excluded(result.stamp)) is not None:
            allowed = tuple(c for c in result.candidates if c.id not in barred)
            queries.append(protocol.query(replace(result, candidates=allowed), seconds))
    if not queries:
        return [*lines, "no answered image has a true pose"], data
    metrics = measure(
        queries,
        stored.positions,
        [*protocol.describe(), "the node saw every image; only answered ones are scored"],
    )
    return [str(metrics), "", *lines], {**metrics.to_json(), **data}
