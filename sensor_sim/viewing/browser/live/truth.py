"""Any sensor's truth as messages, whether or not the sensor publishes it."""

import collections
from collections.abc import Iterator, Mapping

from sensor_sim import messages
from sensor_sim.pipeline.group import Capture
from sensor_sim.pipeline.sensor import Sensor
from sensor_sim.stream import Message, Topic

_MOST_WAITING = 8  # captures


class TruthTap:
    """It never waits for a camera's thread, so a frame's truth comes a moment after its time."""

    def __init__(self, sensor: Sensor, topics: Mapping[str, Topic], env: int) -> None:
        """`topics` are by the outputs whose truth they carry."""
        self._sensor, self._topics, self._env = sensor, topics, env
        self._newest: Capture | None = None
        self._waiting = collections.deque[Capture](maxlen=_MOST_WAITING)

    def messages(self) -> Iterator[Message]:
        """Those of the captures that have been finished since the last call."""
        sensor = self._sensor
        if (newest := sensor.delivery.truth.newest_capture()) is not self._newest and newest is not None:
            self._newest = newest
            self._waiting.append(newest)
        while self._waiting and ((job := self._waiting[0].job) is None or job.done()):
            capture = self._waiting.popleft()
            if job is not None and job.exception():  # The run itself reports that, when the sample is due.
                continue
            end_ns = capture.time_ns + capture.span_ns
            outgoing = sensor.encoder.outgoing(sensor.delivery.sample(capture, end_ns, is_truth=True), self._env)
            for output, topic in self._topics.items():
                if (message := sensor.model.encode(output, outgoing)) is not None:
                    yield end_ns, topic, message if isinstance(message, bytes) else messages.serialize(message)
