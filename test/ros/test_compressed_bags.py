"""`compression: zstd`."""

import pytest
from mcap.reader import make_reader

from sensor_sim import Simulation
from sensor_sim.analysis.report import write_report
from sensor_sim.recording import recorder
from sensor_sim.recording.reading import bag_topics, open_reader
from sensor_sim.recording.repair import repair
from sensor_sim.stream import Stream

SENSORS = {
    "imu": {"type": "imu", "rate": 100, "gyroscope": {"noise": 0.1}},
    "camera": {"type": "camera", "rate": 50, "xyz": [0, 0, 1], "width": 320, "height": 240},
}


def record(folder, **keys):
    with Simulation.from_parameters({"world": {"file": "ground"}, "sensors": SENSORS, **keys}) as simulation:
        recorder.record(Stream(simulation, 0.2), folder)
    return folder / f"{folder.name}_0.mcap"


def held(file):
    """All but the configuration, which names the compression."""
    with open_reader(file) as reader:
        return [(each.topic, time, bytes(data)) for each, time, data in reader.messages() if "config" not in each.topic]


def chunks(file):
    with file.open("rb") as opened:
        return make_reader(opened).get_summary().chunk_indexes


@pytest.fixture
def packed(tmp_path):
    return record(tmp_path / "packed", compression="zstd")


def test_a_compressed_bag_is_smaller_and_holds_the_same_messages(packed, tmp_path):
    plain = record(tmp_path / "plain")
    assert {chunk.compression for chunk in chunks(packed)} == {"zstd"}
    assert {chunk.compression for chunk in chunks(plain)} == {""}
    assert packed.stat().st_size < plain.stat().st_size / 2
    assert held(packed) == held(plain)
    assert bag_topics(packed) == bag_topics(plain)
    assert repair(packed) is None
    assert "/camera/color/image_raw" in write_report(packed.parent, None).read_text(encoding="utf-8")


@pytest.mark.parametrize("is_cut", [True, False])
def test_repair_loses_only_what_is_hit_and_keeps_the_compression(packed, is_cut):
    before, content, hit = held(packed), packed.read_bytes(), chunks(packed)[2]
    middle = hit.chunk_start_offset + hit.chunk_length // 2
    packed.write_bytes(content[:middle] + (b"" if is_cut else b"\x55" * 64 + content[middle + 64 :]))
    count = repair(packed)
    after = held(packed)
    assert {chunk.compression for chunk in chunks(packed)} == {"zstd"}
    assert count > 0 and set(after) < set(before)
    lost_times = [time for _, time, _ in set(before) - set(after)]
    assert min(lost_times) == hit.message_start_time
    assert max(lost_times) == (before[-1][1] if is_cut else hit.message_end_time)
