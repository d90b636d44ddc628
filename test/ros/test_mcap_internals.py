import io

import mcap.writer
import numpy as np

from sensor_sim.recording.mcap_internals import add_messages


def test_many_messages_at_once_make_the_file_that_the_library_makes_of_them_one_by_one():
    random = np.random.default_rng(0)
    batches = [
        [
            (int(random.integers(1, 4)), int(random.integers(10**18)), random.bytes(random.integers(300)), 7)
            for _ in range(random.integers(40))
        ]
        for _ in range(30)
    ]

    def written(add):
        file = io.BytesIO()
        writer = mcap.writer.Writer(file, chunk_size=4000, compression=mcap.writer.CompressionType.NONE)
        writer.start()
        for topic in "abc":
            writer.register_channel(topic, "cdr", writer.register_schema(topic, "ros2msg", b""))
        for number, batch in enumerate(batches):
            add(writer, batch)
            if number % 7 == 0:
                writer.flush()
        writer.finish()
        return file.getvalue()

    expected = written(lambda writer, batch: [writer.add_message(*message) for message in batch])
    assert written(add_messages) == expected, "the mcap library has changed: rewrite recording/mcap_internals.py"
