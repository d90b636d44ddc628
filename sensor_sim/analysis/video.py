"""One image topic of a bag as a video that plays in simulated time."""

import itertools
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from sensor_sim.analysis.pictures import IMAGE_TYPES, colored, depth_range, pixels
from sensor_sim.base.errors import ConfigError, SimulationError, unknown_name
from sensor_sim.messages import Message
from sensor_sim.recording.reading import bag_folder, new_file, open_reader, stamp_ns

_CODECS = {".mp4": "libx264", ".mkv": "libx264", ".mov": "libx264", ".webm": "libvpx-vp9"}
_TICKS_PER_S = 90_000
_FRAMES_FOR_DEPTH_RANGE = 20


def write_video(bag: Path, topic: str, output: Path | None = None) -> Path:
    """Each frame appears at its stamp and stays until the next, so a dropped one shows as a pause."""
    if output is not None and output.suffix.lower() not in _CODECS:
        raise ConfigError(f"--output {output}: {unknown_name('video format', output.suffix, _CODECS)}")
    topic = "/" + topic.lstrip("/")
    with open_reader(bag) as reader:
        of_images = [each for each in reader.connections if each.msgtype in IMAGE_TYPES and each.msgcount]
        if not (connections := [each for each in of_images if each.topic == topic]):
            raise ConfigError(
                f"{bag}: {unknown_name('image topic', topic, sorted({each.topic for each in of_images}))}"
            )

        def images(stride: int = 1) -> Iterator[Message]:
            for connection, _, data in itertools.islice(reader.messages(connections), 0, None, stride):
                yield reader.deserialize(data, connection.msgtype)

        default = bag_folder(bag) / f"{topic.strip('/').replace('/', '_')}.mp4"
        with new_file(output, default) as path:
            stride = 1 + sum(each.msgcount for each in connections) // _FRAMES_FOR_DEPTH_RANGE
            first = [(stamp_ns(image), pixels(image)) for image in itertools.islice(images(), 2)]
            is_depth = first[0][1].ndim == 2
            depths = depth_range(map(pixels, images(stride))) if is_depth else None
            period_ns = first[-1][0] - first[0][0]
            rate = Fraction(10**9, period_ns).limit_denominator(1000) if 10**5 < period_ns < 10**11 else Fraction(1)
            try:
                _encode(path, ((stamp_ns(image), colored(pixels(image), depths)) for image in images()), rate)
            except av.FFmpegError as error:
                raise SimulationError(f"cannot write the video {output or default}: {error}") from None
    return output or default


def _encode(path: Path, frames: Iterator[tuple[int, np.ndarray]], rate: Fraction) -> None:
    start_ns, first = next(frames)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(_CODECS[path.suffix.lower()], rate=rate, options={"crf": "18"})
        assert isinstance(stream, av.VideoStream)
        # The format that every player opens stores colour in blocks of 2×2 pixels.
        stream.pix_fmt, stream.codec_context.time_base = "yuv420p", Fraction(1, _TICKS_PER_S)
        stream.height, stream.width = (side + side % 2 for side in first.shape[:2])
        last_tick = -1
        for time_ns, picture in itertools.chain([(start_ns, first)], frames):
            if (tick := round((time_ns - start_ns) * _TICKS_PER_S / 10**9)) > last_tick:
                if picture.shape != first.shape:  # The camera has come back with another size.
                    picture = np.asarray(ImageOps.pad(Image.fromarray(picture), first.shape[1::-1]))
                even = np.pad(picture, [(0, picture.shape[0] % 2), (0, picture.shape[1] % 2), (0, 0)], "edge")
                frame = av.VideoFrame.from_ndarray(even, "rgb24")
                frame.pts, frame.time_base, last_tick = tick, stream.codec_context.time_base, tick
                container.mux(stream.encode(frame))
        container.mux(stream.encode())
