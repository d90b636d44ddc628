"""A camera's frames, behind a slider."""

from sensor_sim.analysis.pictures import colored, depth_range, pixels
from sensor_sim.analysis.report.panel import Card, Panel, photo_address
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message

_LONGEST_SIDE = 960  # pixels


class Filmstrip(Panel):
    heading, most_messages = "Cameras", 30

    def __init__(self, topic: str, start_ns: int) -> None:
        super().__init__(topic, start_ns)
        self._labels: list[str] = []
        self._images: list[Array] = []
        self._formats: list[str] = []

    def add(self, message: Message) -> None:
        image = pixels(message)
        stride = -(-max(image.shape[:2]) // _LONGEST_SIDE)
        self._images.append(image[::stride, ::stride].copy())
        self._labels.append(f"{self.seconds(message):.3f} s")
        encoding = getattr(message, "encoding", None) or message.format
        self._formats.append(f"{image.shape[1]} × {image.shape[0]}, {encoding}")

    def card(self) -> Card:
        depths = depth_range(self._images)
        scale = f"; red is {depths[0]:.3g} m, blue {depths[1]:.3g} m, black invalid" if depths else ""
        pictures = [photo_address(colored(image, depths)) for image in self._images]
        return Card(self.topic, ", then ".join(dict.fromkeys(self._formats)) + scale, pictures, self._labels)
