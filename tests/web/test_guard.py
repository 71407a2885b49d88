import pytest
from fastapi import FastAPI, Request

from tellapart import UsageError
from tellapart.web import guard
from tellapart.web.access import Access
from tellapart.web.server import listen


@pytest.fixture
def app():
    app = FastAPI()

    @app.api_route("/", methods=["GET", "POST"])
    @app.get("/image")
    async def echo(request: Request):
        return len(await request.body())

    return app


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "127.0.0.1:9000", "[::1]:8000"])
def test_loopback_names_are_let_in(client_for, app, host):
    assert client_for(app).post("/", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:8000"},
        {"Host": "other.example@localhost"},
        {"Host": "192.0.2.1:8000"},
        {"Host": ""},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:8001"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_other_sites_are_refused(client_for, app, method, headers):
    response = client_for(app).request(method, "/", headers=headers)
    assert response.status_code == 403
    assert response.json()["detail"]


def test_a_link_may_lead_to_the_page_alone(client_for, app):
    client, link = client_for(app), {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    page = client.get("/", headers=link)
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert client.get("/image", headers=link).status_code == 403


def test_reaching_beyond_loopback_always_has_a_token():
    assert Access.choose("127.0.0.1", None).token is None
    for access in (Access.choose("0.0.0.0", None), Access.choose("::1", None, ["proxy.example"])):
        assert len(access.token) > 20
        assert access.url(8000).endswith(f":8000/?token={access.token}")
    for token in ("", "short", "has a space; and more"):
        with pytest.raises(UsageError, match="--token"):
            Access.choose("0.0.0.0", token)


def test_the_token_comes_in_a_header_or_once_in_the_address(client_for, app):
    client = client_for(app, Access.choose("0.0.0.0", "open-sesame", ["Proxy.example"]))
    bearer = {"Authorization": "Bearer open-sesame"}
    assert client.get("/").status_code == client.get("/?token=sésame").status_code == 401
    for host, status in {"192.0.2.1:8000": 200, "proxy.example": 200, "other.example": 403}.items():
        assert client.get("/", headers=bearer | {"Host": host}).status_code == status
    assert client.get("/image").status_code == 401
    assert "HttpOnly" in client.get("/?token=open-sesame").headers["set-cookie"]
    assert client.get("/image").status_code == 200


def test_a_browser_without_the_token_is_asked_for_it_and_a_program_gets_json(client_for, app):
    client = client_for(app, Access(token="open-sesame"))
    page = client.get("/?token=wrong", headers={"Accept": "text/html"})
    assert (page.status_code, page.headers["content-type"]) == (401, "text/html; charset=utf-8")
    assert 'name="token"' in page.text
    assert "open-sesame" not in page.text
    assert "Bearer" in client.get("/").json()["detail"]


def test_a_large_body_is_refused_whether_or_not_it_states_its_length(client_for, app, monkeypatch):
    monkeypatch.setattr(guard, "BODY_BYTES", 1000)
    client = client_for(app)
    assert client.post("/", content=bytes(1000)).json() == 1000
    for content in (bytes(1001), iter([bytes(600), bytes(600)])):
        response = client.post("/", content=content)
        assert response.status_code == 413
        assert "over the limit" in response.json()["detail"]


def test_a_port_in_use_is_named():
    with listen(Access(), 0) as taken:
        address, port = taken.getsockname()
        assert address == "127.0.0.1"
        with pytest.raises(UsageError, match=f"port {port}.*--port"):
            listen(Access(), port)
