"""PointCloud2 messages from structured arrays."""

import functools
from typing import Any, Literal

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.messages.cdr import Message, build

_DATATYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64")  # PointField's, from 1


def point_cloud(header: Message, points: Array, is_dense: bool) -> Message:
    """A cloud of (height, width) or (width,) records, whose dtype gives the fields, their offsets and the step."""
    height, width = np.atleast_2d(points).shape
    return build(
        "sensor_msgs/msg/PointCloud2",
        header=header,
        height=height,
        width=width,
        fields=_fields(points.dtype),
        point_step=points.itemsize,
        row_step=width * points.itemsize,
        data=points.reshape(-1).view(np.uint8),
        is_dense=is_dense,
    )


@functools.cache
def _fields(dtype: np.dtype[Any]) -> list[Message]:
    return [
        build("sensor_msgs/msg/PointField", name=name, offset=offset, datatype=_DATATYPES.index(kind.name) + 1, count=1)
        for name, (kind, offset, *_) in (dtype.fields or {}).items()
    ]


def cloud_points(cloud: Message) -> Array:
    """A cloud's records, in one dimension."""
    order: Literal["<", ">"] = ">" if cloud.is_bigendian else "<"
    fields = {
        field.name: (np.dtype(_DATATYPES[field.datatype - 1]).newbyteorder(order), field.offset)
        for field in cloud.fields
    }
    formats, offsets = zip(*fields.values(), strict=True)
    dtype = np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": cloud.point_step})
    return np.ndarray(
        (cloud.height, cloud.width), dtype, cloud.data, strides=(cloud.row_step, cloud.point_step)
    ).ravel()
