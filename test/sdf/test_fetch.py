"""Against a server on this machine that answers as gz-fuel-tools expects of Fuel."""

import http.server
import io
import threading
import zipfile

import pytest
from sdf_kit import fixture, include, read, solid, write_world

from sensor_sim import ConfigError
from sensor_sim.cli.fetch_command import fetch_command


def archive(inside, **files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as packed:
        packed.writestr("model.sdf", f'<sdf version="1.9"><model name="m">{inside}</model></sdf>')
        for name, text in files.items():
            packed.writestr(name, text)
    return content.getvalue()


@pytest.fixture
def server(monkeypatch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append(self.path)
            if self.path not in self.server.answers:
                self.send_error(404)
                return
            content = self.server.answers[self.path]
            self.send_response(200)
            self.send_header("Content-Type", "text/plain" if isinstance(content, str) else "application/zip")
            self.send_header("X-Ign-Resource-Version", "7")
            self.end_headers()
            self.wfile.write(content.encode() if isinstance(content, str) else content)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "*")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.asked, running.answers, running.url = [], {}, f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


def test_fetch_fills_the_cache_with_models_and_what_they_include(tmp_path, server):
    models = f"{server.url}/1.0/Some/models"
    own_mesh = solid("<mesh><uri>model://Big Shelf/shape</uri></mesh>")
    server.answers = {
        "/1.0/Some/models/Big%20Shelf/tip/Big%20Shelf.zip?link=true": f"{server.url}/store/1",
        "/store/1": archive(f'<link name="l">{own_mesh}</link>{include(f"{models}/Box/2")}', shape=""),
        "/1.0/Some/models/Box/2/Box.zip?link=true": archive('<link name="l"/>'),
        "/1.0/Some/models/Rock/tip/Rock.zip?link=true": archive("", rock=""),
    }
    rock = fixture("rock", "0 0 0 0 0 0", solid(f"<mesh><uri>{models}/Rock/tip/files/rock</uri></mesh>"))
    inside = include(f"{models}/Big Shelf") + include(f"{models}/Sun") + rock
    with pytest.raises(ConfigError, match="sensor_sim fetch"):
        read(tmp_path, inside)
    assert not server.asked
    for _ in range(2):
        fetch_command(tmp_path / "w.sdf")
    assert sorted(server.asked) == sorted(server.answers)
    cached = tmp_path / f"cache/127.0.0.1%3A{server.server_port}/some/models"
    assert {str(path.relative_to(cached)) for path in cached.glob("*/*")} == {"big shelf/7", "box/2", "rock/7"}
    assert f"<uri>{models}/Big Shelf/7/files/shape</uri>" in (cached / "big shelf/7/model.sdf").read_text()
    assert [link.name for link in read(tmp_path, inside).models[0].links] == ["l", "m::l"]


def test_a_failed_download_is_named_and_leaves_nothing_behind(tmp_path, server):
    server.answers = {
        "/1.0/o/models/cut/tip/cut.zip?link=true": archive('<link name="l"/>')[:-30],
        "/1.0/o/models/text/tip/text.zip?link=true": "busy",
        "/1.0/o/models/good/tip/good.zip?link=true": archive('<link name="l"/>'),
    }
    names = ("cut", "text", "absent", "good")
    world = write_world(tmp_path / "w.sdf", "".join(include(f"{server.url}/1.0/o/models/{name}") for name in names))
    with pytest.raises(ConfigError, match=r"(?s)cut: .*not a zip.*text: .*'busy'.*absent: .*404"):
        fetch_command(world)
    assert [path.parts[-3] for path in (tmp_path / "cache").rglob("model.sdf")] == ["good"]
    assert len(list((tmp_path / "cache").iterdir())) == 1
