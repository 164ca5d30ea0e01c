"""Who may read findings over HTTP."""

import pytest

from poolwatch.model.errors import UserError
from poolwatch.settings.load import load_settings
from poolwatch.web.access import Access
from tests.reports.service import ask, get, recorded, served, source_of

FOREIGN = "evil.example.org:9680"


def access(**flags):
    return Access(load_settings(**flags))


def source(**settings):
    return source_of(recorded("evict-drain"), **settings)


@pytest.mark.parametrize("listen", ["0.0.0.0:9680", "[::]:9680", "0:9680", "192.0.2.7:9680"])
def test_off_loopback_it_takes_a_token_or_a_choice(listen):
    with pytest.raises(UserError, match=r"POOLWATCH_API_TOKEN.*Prometheus.*--allow-anonymous"):
        access(listen=listen)
    assert not access(listen=listen, api__token="sesame").accepts("")
    assert not access(listen=listen, api__token="sesame", api__allow_anonymous=True).accepts("")
    anonymous = access(listen=listen, api__allow_anonymous=True)
    assert anonymous.accepts("") and anonymous.answers_to(FOREIGN)


@pytest.mark.parametrize("listen", ["127.0.0.2:9680", "[::1]:9680", "localhost:9680", ":9680"])
def test_loopback_needs_neither_and_refuses_other_names(listen):
    assert access(listen=listen).accepts("")
    assert not access(listen=listen).answers_to(FOREIGN)
    assert not access(listen=listen, api__allow_anonymous=True).answers_to(FOREIGN)


def test_no_route_answers_to_a_foreign_name():
    with served(source()) as url:
        for path in "", "metrics", "api/findings", "api/internal/select":
            refusal = get(f"{url}/{path}", 403, headers={"Host": FOREIGN})
            assert "api.allowed_hosts" in refusal["error"]
        for host in "localhost.example.org", "127.0.0.1.example.org", "notlocalhost", "é", ".":
            assert ask(f"{url}/api/findings", {"Host": host})[0] == 403, host


def test_tunnels_workers_and_proxies_are_answered():
    named = source(advertise="worker1:9680", api={"allowed_hosts": ["Watch.example.org"]})
    local = "localhost", "LOCALHOST.:8000", "pool.localhost", "127.0.0.9:1", "[::1]:8000", "[::1]"
    with served(named) as url:
        for host in *local, "worker1:9680", "watch.example.org", "watch.example.org:443":
            assert ask(f"{url}/api/findings", {"Host": host})[0] == 200, host


def test_a_token_is_enough_under_any_name_and_follows_its_file(tmp_path):
    file = tmp_path / "token"
    file.write_text("first\n")
    with served(source(api={"token_file": str(file)})) as url:

        def statuses():
            sent = (
                {"Host": FOREIGN, "Authorization": f"Bearer {t}"} for t in ("first", "next", "")
            )
            return [ask(f"{url}/metrics", headers)[0] for headers in sent]

        assert statuses() == [200, 401, 401]
        file.write_text("next\n")
        assert statuses() == [401, 200, 401]
        file.write_text("")
        assert statuses() == [401, 200, 401]
        file.unlink()
        assert statuses() == [401, 200, 401]
