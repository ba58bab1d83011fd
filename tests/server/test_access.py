"""Which sites' pages may use the server. The names are only ever sent as headers, to loopback."""

import pytest
from program import melisma, only_line
from serving import TRANSCRIPTIONS, error_of, form, read_reply, serving

GUEST = "https://app.example"
STRANGER = "https://stranger.example"


@pytest.fixture(scope="module")
def proxied():
    flags = ["--allow-origin", "HTTPS://App.example:443/", "--allow-host", "Speech.example"]
    with serving(*flags, "--allow-origin", "http://localhost:3000", "--threads", "1") as running:
        yield running


def preflight(server, origin):
    headers = {
        "Origin": origin,
        "Authorization": "",
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,x-stainless-os",
    }
    return read_reply(server.send("OPTIONS", TRANSCRIPTIONS, headers=headers))


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST:80", "a.localhost", "[::1]:8000", "host.docker.internal:8000"]
)
def test_local_hosts(server, host):
    assert server.get("/v1/models", {"Host": host, "Origin": f"http://{host}"}).status == 200


@pytest.mark.parametrize(
    "host", ["a.example:8000", "localhost.example", "127.0.0.1.example", "notlocalhost", "[", ":"]
)
def test_foreign_hosts(server, host):
    for path in ("/", "/metrics"):
        error = error_of(server.get(path, {"Host": host}), 403)
        assert error["code"] == "foreign_host"
        assert "--allow-host" in error["message"]


@pytest.mark.parametrize("origin", [STRANGER, "null", "http://127.0.0.1:1", "http://127.0.0.1"])
def test_foreign_origins(server, greeting, origin):
    for reply in (server.post(form(greeting), {"Origin": origin}), preflight(server, origin)):
        assert error_of(reply, 403)["code"] == "foreign_origin"
        assert "Access-Control-Allow-Origin" not in reply.headers


def test_an_allowed_origin_can_read_every_kind_of_response(proxied, greeting):
    allowed = preflight(proxied, GUEST)
    assert allowed.headers["Access-Control-Allow-Methods"] == "POST"
    assert allowed.headers["Access-Control-Allow-Headers"] == "authorization,x-stainless-os"
    bodies = [form(greeting), form(greeting, stream="true"), form(None), form(b"", file="twice")]
    replies = [allowed, *(proxied.post(body, {"Origin": GUEST}) for body in bodies)]
    assert [reply.status for reply in replies] == [204, 200, 200, 400, 400]
    for reply in replies:
        assert reply.headers["Access-Control-Allow-Origin"] == GUEST
        assert reply.headers["Vary"] == "Origin"
        assert "Melisma-Warnings" in reply.headers["Access-Control-Expose-Headers"]
    assert preflight(proxied, "http://localhost:3000").status == 204
    for origin in (STRANGER, "http://app.example", f"{GUEST}.example"):
        error_of(preflight(proxied, origin), 403)


def test_a_proxy_may_pass_on_its_name_or_replace_it(proxied):
    page = {"Origin": "https://speech.example"}
    assert proxied.get("/health", page | {"Host": "speech.example:8443"}).status == 200
    assert proxied.get("/health", page).status == 200
    error_of(proxied.get("/health", {"Host": "app.example"}), 403)


def test_a_key_is_guard_enough_and_a_preflight_needs_none():
    with serving("--allow-origin", GUEST, key="sesame") as server:
        reply = server.get("/v1/models", {"Host": "a.example", "Origin": STRANGER})
        assert reply.status == 200
        assert "Access-Control-Allow-Origin" not in reply.headers
        assert preflight(server, GUEST).status == 204


def test_all_may_be_allowed():
    with serving("--allow-origin", "*", "--allow-host", "*") as server:
        reply = server.get("/health", {"Host": "a.example", "Origin": "null"})
        assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (200, "*")


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--allow-origin", "app.example"),
        ("--allow-origin", f"{GUEST}/page"),
        ("--allow-host", GUEST),
        ("--allow-host", ""),
    ],
)
def test_what_could_match_nothing_is_a_wrong_call(flag, value):
    result = melisma("serve", flag, value)
    assert result.returncode == 2
    assert flag in only_line(result.stderr)
