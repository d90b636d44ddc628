"""Who can reach the view. Every connection here is to the test's own server, on loopback."""

import http.client
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from view_kit import open_socket
from websockets.exceptions import InvalidStatus

from sensor_sim import BrowserView, ConfigError

EMPTY = "<mujoco/>"


@pytest.fixture
def view(simulate):
    with BrowserView(simulate(EMPTY), port=0) as view:
        yield view


def listening_addresses(port):
    """By the kernel's own tables."""
    tables = [path.read_text().splitlines()[1:] for path in Path("/proc/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table]
    found = [row[1].partition(":")[0] for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")]
    return [".".join(map(str, bytes.fromhex(each)[::-1])) for each in found]


def get(view, path="/", **headers):
    connection = http.client.HTTPConnection(urlsplit(view.address).netloc)
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.headers, response.read()


def test_it_listens_on_loopback_alone_and_only_until_it_is_closed(view):
    port = urlsplit(view.address).port
    assert listening_addresses(port) == ["127.0.0.1"]
    view.close()
    assert listening_addresses(port) == []


def test_a_given_host_is_the_only_one(simulate):
    with BrowserView(simulate(EMPTY), host="127.0.0.2", port=0) as view:
        assert listening_addresses(urlsplit(view.address).port) == ["127.0.0.2"]
        assert get(view)[0] == 200


def test_a_taken_port_gets_the_next_free_one(simulate):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with BrowserView(simulate(EMPTY), port=port) as view:
            # The next few may be in use too, as the ends of other connections.
            assert port < urlsplit(view.address).port < port + 20 and get(view)[0] == 200


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"host": ""}, "host is empty"),
        ({"port": 70000}, "port is 70000"),
        ({"port": "80"}, "port is '80'"),
        ({"env": 1}, "env is 1"),
    ],
)
def test_bad_settings_are_refused(simulate, options, cause):
    with pytest.raises(ConfigError, match=cause):
        BrowserView(simulate(EMPTY), **{"port": 0} | options)


def test_only_its_own_page_may_connect(view):
    port = urlsplit(view.address).port
    with open_socket(view.address, origin=view.address) as connection:
        assert connection.recv()
    for origin in ("http://other.example", f"http://127.0.0.1:{port + 1}", f"{view.address}.example", "null"):
        with pytest.raises(InvalidStatus, match="403"):
            open_socket(view.address, origin=origin)


def test_another_sites_name_for_this_machine_is_refused(view):
    """Such a page would be of the same origin as the address that it asks for. Only the headers have the name here."""
    port = urlsplit(view.address).port
    assert get(view, Host=f"localhost:{port}")[0] == 200
    assert get(view, Host=f"other.example:{port}", Origin=f"http://other.example:{port}")[0] == 403


def test_it_serves_only_the_page_which_cannot_be_framed(view):
    status, headers, body = get(view)
    assert status == 200 and b"<title>sensor_sim</title>" in body
    assert headers["Content-Security-Policy"] == "frame-ancestors 'none'"
    assert [get(view, path)[0] for path in ("/index.html", "/?websocket=other", "/?playbackPath=other")] == [404] * 3


def test_a_program_that_never_closes_its_view_ends_and_prints_nothing(tmp_path):
    (tmp_path / "empty.xml").write_text(EMPTY)
    text = f"""
import sys
sys.path.append({str(Path(__file__).parent)!r})
from sensor_sim import BrowserView, Simulation
from view_kit import Visitor, wait_for
sim = Simulation.from_parameters({{"world": {{"file": "empty.xml"}}}})
visitor = Visitor(BrowserView(sim, port=0).address)
wait_for(lambda: sim.listeners, "the visitor", sim.step)
"""
    done = subprocess.run([sys.executable, "-c", text], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout) == (0, "") and "Traceback" not in done.stderr, done.stderr
