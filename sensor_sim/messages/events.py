"""An event camera's events as an EventPacket in Prophesee's encoding EVT 3.0, and as a picture.

EVT 3.0 is a stream of 16-bit words, whose top four bits say what the other twelve are. A word sets the time, or the
row, or gives events in that row at that time. The time has 24 bits of microseconds, so it wraps every 16.8 s.
"""

from typing import NamedTuple

import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array
from sensor_sim.messages.cdr import Message, build

EVENT_PACKET = "event_camera_msgs/msg/EventPacket"
LONGEST_SIDE = 2048
"""A row or a column has eleven bits."""

_ROW, _COLUMN, _VECTOR_BASE, _VECTOR_12, _VECTOR_8, _TIME_LOW, _TIME_HIGH = 0, 2, 3, 4, 5, 6, 8
_LOW_SPAN = 2**12


class Events(NamedTuple):
    """In the order of their times."""

    times: Array
    """After the packet's stamp [s]."""
    x: Array
    y: Array
    polarities: Array
    """1 for brighter and -1 for darker."""


def event_packet(header: Message, shape: tuple[int, int], number: int, span_ns: int, events: Events) -> Message:
    """It opens with the time of its stamp, so that a reader can tie the sensor's time to ROS's, and needs no other."""
    stamp_ns = header.stamp.sec * 10**9 + header.stamp.nanosec
    first_us, last_us = stamp_ns // 1000, (stamp_ns + max(span_ns - 1, 0)) // 1000
    times_us = np.minimum((stamp_ns + np.rint(events.times.astype(float) * 1e9).astype(np.int64)) // 1000, last_us)
    # A device sends each new value of the time's upper half, with or without events, and decoders count on that.
    ticks = np.array([first_us, *range((first_us // _LOW_SPAN + 1) * _LOW_SPAN, last_us + 1, _LOW_SPAN)])
    places = np.searchsorted(times_us, ticks)
    times_us, rows = np.insert(times_us, places, ticks), np.insert(events.y, places, -1)
    columns = np.insert(events.x + LONGEST_SIDE * (events.polarities > 0), places, 0)
    codes, is_event = np.array([_TIME_HIGH, _TIME_LOW, _ROW, _COLUMN]), rows >= 0
    words = np.column_stack([times_us // _LOW_SPAN, times_us, rows, columns]) % _LOW_SPAN + codes * _LOW_SPAN
    is_later, is_other_row = np.diff(times_us, prepend=-1) != 0, np.diff(rows, prepend=-1) != 0
    is_sent = np.column_stack([~is_event, is_later, is_event & is_other_row, is_event])
    data = words[is_sent].astype("<u2").view(np.uint8)
    return build(EVENT_PACKET, header=header, height=shape[0], width=shape[1], seq=number, encoding="evt3", events=data)


def packet_events(packet: Message) -> Events:
    """Those of one packet, ours or a device's. The stamp stands for the packet's first whole time, and all before.

    A device's packet may begin within a row. The few events before it names one are left out.
    """
    if packet.encoding != "evt3":
        raise ConfigError(f"its events have the encoding {packet.encoding!r}, and only 'evt3' is read")
    if not (0 < packet.width <= LONGEST_SIDE and 0 < packet.height <= LONGEST_SIDE):
        raise ConfigError(f"{packet.width}×{packet.height} is no size that 'evt3' can address")
    words = np.frombuffer(packet.events, ">u2" if packet.is_bigendian else "<u2", len(packet.events) // 2)
    codes, values = np.divmod(words.astype(np.int64), _LOW_SPAN)

    def last(code: int) -> Array:
        """For each word, the place of the latest with this code, or -1."""
        return np.maximum.accumulate(np.where(codes == code, np.arange(len(codes)), -1))

    widths = np.select([codes == _VECTOR_12, codes == _VECTOR_8], [12, 8], 0)
    passed, bases, rows = np.cumsum(widths) - widths, last(_VECTOR_BASE), last(_ROW)
    masks = np.where(codes == _COLUMN, 1, values & (2**widths - 1) * (bases >= 0)) * (rows >= 0)
    places = np.flatnonzero(masks)
    index, bits = np.nonzero(masks[places, None] >> np.arange(12) & 1)
    places = places[index]
    origins = np.where(codes[places] == _COLUMN, places, bases[places])
    is_on, columns = np.divmod(values[origins], LONGEST_SIDE)
    x, y = columns + passed[places] - passed[origins] + bits, values[rows[places]] % LONGEST_SIDE
    highs, lows = last(_TIME_HIGH), last(_TIME_LOW)
    clock = values[highs] * _LOW_SPAN + values[lows]
    is_timed = np.maximum.accumulate((lows > highs) & (highs >= 0))
    since_us = np.where(is_timed, (clock - clock[is_timed][:1].sum()) % _LOW_SPAN**2, 0)
    is_inside = (x < packet.width) & (y < packet.height)
    return Events(*(each[is_inside] for each in (since_us[places] / 1e6, x, y, 2 * is_on - 1)))


def event_picture(shape: tuple[int, int], events: Events) -> Array:
    """Grey levels: white where a pixel's last event was for brighter, and black where it was for darker."""
    picture = np.full(shape, 128, np.uint8)
    picture[events.y, events.x] = 255 * (events.polarities > 0)
    return picture
