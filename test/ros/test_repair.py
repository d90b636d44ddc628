"""`repair` on damage anywhere in a file, and on files that other programs have open."""

import errno
import fcntl
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
import zstandard
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer
from rosbags.rosbag2 import Reader
from stream_kit import read_bag

from sensor_sim import ConfigError, messages
from sensor_sim.cli import commands as cli
from sensor_sim.recording import repair as repairing
from sensor_sim.recording.bag_files import BagFiles, BagTopic
from sensor_sim.recording.repair import repair

TEXT = "std_msgs/msg/String"
DEFINITION = b"string data\n"


def text(index, size):
    return messages.serialize(messages.build(TEXT, data=f"{index} ".ljust(size, "x")))


def sent(size):
    return [(10**9 * index, "/odd" if index % 2 else "/even", text(index, size)) for index in range(40)]


def write_ours(folder, size=700):
    """Eight chunks of five messages."""
    files, type_hash = BagFiles(folder, {}), messages.typestore().hash_rihs01(TEXT)
    channels = {name: files.add_topic(BagTopic(name, TEXT, DEFINITION, type_hash, [])) for name in ("/even", "/odd")}
    for index, (time_ns, name, data) in enumerate(sent(size)):
        files.write(channels[name], time_ns, data)
        if index % 5 == 4:
            files.flush()
    files.close()
    return files.mcap_path


def write_theirs(folder, size=100, encoding="ros2msg", attaches=False, mode="", **options):
    """As `ros2 bag record` does: with no checksums of the chunks, and so far with no metadata.yaml."""
    folder.mkdir()
    with (folder / "theirs_0.mcap").open("wb") as file:
        writer = Writer(
            file, **{"chunk_size": 600, "compression": CompressionType.NONE, "enable_crcs": False} | options
        )
        writer.start("ros2")
        if mode:
            described = f"{{version: 9, compression_format: zstd, compression_mode: {mode}}}"
            writer.add_metadata("rosbag2", {"serialized_metadata": described})
        schema = writer.register_schema(TEXT, encoding, DEFINITION)
        channels = {name: writer.register_channel(name, "cdr", schema) for name in ("/even", "/odd")}
        for time_ns, name, data in sent(size):
            stored = zstandard.compress(data) if mode == "MESSAGE" else data
            writer.add_message(channels[name], time_ns, stored, time_ns + 1)
        if attaches:
            writer.add_attachment(0, 0, "calibration", "text/plain", b"mine")
        writer.finish()
    return Path(file.name)


def overwrite(file, start, filling):
    content = file.read_bytes()
    file.write_bytes(damaged := (content[:start] + filling + content[start + len(filling) :])[: len(content)])
    return damaged


def chunks_of(file):
    with file.open("rb") as opened:
        return make_reader(opened).get_summary().chunk_indexes


def test_512_zeroed_bytes_within_a_message_cost_its_chunk_and_no_more(tmp_path, caplog):
    file = write_ours(tmp_path / "bag")
    damaged = overwrite(file, file.read_bytes().index(b"17 xx") + 50, bytes(512))
    assert repair(file) == 35
    assert read_bag(file.parent) == sent(700)[:15] + sent(700)[20:]
    assert "damaged between 14.000 s and 20.000 s" in caplog.text
    assert file.with_name("bag_0.mcap.damaged").read_bytes() == damaged
    assert repair(file) is None


@pytest.mark.parametrize("kind", ["zeros", "ones", "noise"])
def test_damage_anywhere_costs_only_the_chunks_that_it_touches(tmp_path, kind):
    original, generator = write_ours(tmp_path / "bag"), random.Random(5)
    chunks, size = chunks_of(original), original.stat().st_size
    for start in [0, size - 20, *(generator.randrange(size) for _ in range(25))]:
        file = shutil.copytree(original.parent, tmp_path / str(start)) / original.name
        overwrite(file, start, {"zeros": bytes(512), "ones": b"\xff" * 512, "noise": generator.randbytes(512)}[kind])
        spared = [
            not each.chunk_start_offset - 512 < start < each.chunk_start_offset + each.chunk_length for each in chunks
        ]
        expected = [message for index, message in enumerate(sent(700)) if spared[index // 5]]
        assert repair(file) == len(expected) and read_bag(file.parent) == expected, start


def test_a_killed_bag_whose_first_chunk_is_damaged_keeps_its_topics(tmp_path):
    file = write_ours(tmp_path / "bag")
    file.write_bytes(file.read_bytes()[: chunks_of(file)[-1].chunk_start_offset + 100])
    overwrite(file, file.read_bytes().index(b"3 xx"), bytes(512))
    assert repair(file) == 30 and read_bag(file.parent) == sent(700)[5:35]


def test_messages_whose_topic_is_lost_are_counted(tmp_path, caplog):
    file = write_ours(tmp_path / "bag")
    file.write_bytes(file.read_bytes()[: chunks_of(file)[-1].chunk_start_offset].replace(b"/odd", bytes(4)))
    assert repair(file) == 15 and "15 messages are of topics whose name or type is lost" in caplog.text


@pytest.mark.parametrize(
    "options", [{}, {"use_chunking": False}, {"compression": CompressionType.ZSTD, "chunk_size": 200}], ids=str
)
def test_without_checksums_damage_across_records_is_found_and_no_wrong_message_is_kept(tmp_path, options):
    for start in range(1500, 3000, 150):  # Even in the compressed file, the last chunk comes after these.
        overwrite(file := write_theirs(tmp_path / str(start), **options), start, bytes(512))
        count, kept = repair(file), read_bag(file.parent)
        assert 28 <= count == len(kept) < 40 and set(kept) < set(sent(100)) and kept[-1] == sent(100)[-1], start


@pytest.mark.parametrize("chunk_size", [600, 10**6])
def test_the_whole_messages_of_another_recorders_last_chunk_outlive_a_cut_within_it(tmp_path, chunk_size):
    content = write_theirs(tmp_path / "whole", chunk_size=chunk_size).read_bytes()
    for index in range(20, 26):
        (folder := tmp_path / str(index)).mkdir()
        (folder / "cut_0.mcap").write_bytes(content[: content.index(b"%d xx" % index) + 20])
        assert repair(folder) == index and read_bag(folder) == sent(100)[:index]


def test_a_whole_bag_with_no_checksums_is_not_called_certain(caplog):
    assert repair(Path(__file__).parents[1] / "releases/f81796e/bag") is None and "has no checksums" in caplog.text


def test_nor_is_one_that_is_rewritten_and_so_gains_checksums(tmp_path, caplog):
    assert repair(write_theirs(tmp_path / "bag")) == 40 and "has no checksums" in caplog.text


def test_what_only_the_metadata_file_has_and_a_private_files_mode_are_kept(tmp_path):
    file = write_ours(tmp_path / "bag")
    notes = file.with_name("metadata.yaml")
    notes.write_text(notes.read_text().replace("custom_data: {}", "custom_data: {site: hall 2}"))
    overwrite(file, file.read_bytes().index(b"17 xx"), bytes(512))
    file.chmod(0o600)
    assert repair(file) == 35 and file.stat().st_mode & 0o777 == 0o600
    assert yaml.safe_load(notes.read_text())["rosbag2_bagfile_information"]["custom_data"] == {"site": "hall 2"}


@pytest.mark.parametrize("mode", ["MESSAGE", "FILE"])
def test_a_killed_recording_with_compression_can_be_read_again(tmp_path, mode):
    """With `FILE`, the recorder would have compressed the file only on closing it."""
    file = write_theirs(tmp_path / "bag", mode=mode)
    assert repair(file) == 40
    with Reader(file.parent) as reader:
        assert [(time_ns, each.topic, data) for each, time_ns, data in reader.messages()] == sent(100)


@pytest.mark.parametrize("other_part", ["theirs_1.mcap", "theirs_1.mcap.zstd"])
def test_no_part_of_a_split_bag_drops_out_of_it(tmp_path, other_part):
    file = write_theirs(tmp_path / "bag")
    file.with_name(other_part).write_bytes(b"more messages")
    with pytest.raises(ConfigError, match=r"is split.*ros2 bag reindex"):
        repair(file)
    assert sorted(path.name for path in file.parent.iterdir()) == [file.name, other_part]


def test_another_recorders_definitions_times_and_attachments_are_not_lost(tmp_path, caplog):
    file = write_theirs(tmp_path / "bag", encoding="ros2idl", attaches=True)
    assert repair(file) == 40 and b"mine" in file.with_name("theirs_0.mcap.damaged").read_bytes()
    with file.open("rb") as opened:
        schema, _, message = next(make_reader(opened).iter_messages())
    assert (schema.encoding, schema.data, message.publish_time) == ("ros2idl", DEFINITION, 1)


@pytest.mark.parametrize("content", [b"", b"no MCAP at all" * 9])
def test_a_file_with_no_message_is_left_alone(tmp_path, content):
    (tmp_path / "a.mcap").write_bytes(content)
    with pytest.raises(ConfigError, match="no intact message"):
        repair(tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


@pytest.fixture
def unfinished(tmp_path):
    file = write_theirs(tmp_path / "bag")
    file.write_bytes(file.read_bytes()[:4000])
    return file


def assert_is_refused_and_untouched(file, reason, command=repair):
    before = file.stat().st_ino
    with pytest.raises(ConfigError, match=reason) as refusal:
        command(file.parent)
    assert "sensor_sim repair" not in str(refusal.value)
    assert list(file.parent.iterdir()) == [file] and file.stat().st_ino == before


@pytest.mark.parametrize("mode", ["ab", "rb"])
def test_a_file_that_another_program_has_open_with_no_lock_is_never_replaced(unfinished, mode):
    with unfinished.open(mode) as file:
        holder = subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE, stdout=file)
    with holder:
        for command in (repair, cli.report):
            assert_is_refused_and_untouched(unfinished, rf"still being recorded.*\(process {holder.pid}\)", command)
        holder.communicate(b"\n")
    assert repair(unfinished) > 10


def test_nor_is_one_whose_holder_cannot_be_seen(unfinished, monkeypatch):
    monkeypatch.setattr("sensor_sim.recording.open_files._holder", lambda path: None)  # as from another container
    with unfinished.open("ab"):
        assert_is_refused_and_untouched(unfinished, "open in another program")


@pytest.mark.parametrize("stays_open", [True, False])
def test_nor_one_that_is_opened_or_grows_during_the_repair(unfinished, monkeypatch, stays_open):
    copy, held = repairing._copy_messages, []

    def copy_and_open(*arguments):
        copy(*arguments)
        held.append(unfinished.open("ab"))
        if not stays_open:
            with held[0]:
                held[0].write(b"more")

    monkeypatch.setattr(repairing, "_copy_messages", copy_and_open)
    assert_is_refused_and_untouched(unfinished, "still being recorded")
    held[0].close()


def test_where_the_system_gives_no_leases_the_original_is_kept(unfinished, monkeypatch, caplog):
    def refuse(*_):
        raise OSError(errno.EINVAL, "no leases here")

    monkeypatch.setattr(fcntl, "fcntl", refuse)
    with unfinished.open("ab"):
        assert_is_refused_and_untouched(unfinished, "still being recorded")
    before = unfinished.stat().st_ino
    assert repair(unfinished) > 10 and "does not tell" in caplog.text
    assert unfinished.with_name("theirs_0.mcap.damaged").stat().st_ino == before
