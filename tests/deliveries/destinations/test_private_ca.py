"""Receivers whose certificates come from an authority of the operator's own."""

import ssl

import pytest
import trustme
from pydantic import ValidationError

from onefold.deliveries.destinations import pinned_clients
from onefold.settings import Settings
from tests.support.receivers import Receiver
from tests.support.subscribers import Subscriber, deliver


def receiver_of(authority, name="127.0.0.1"):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(tls)
    return Receiver(tls=tls)


@pytest.fixture
def trusted(runtime, tmp_path):
    """Two authorities, both in the file that the setting names."""
    authorities, file = [trustme.CA(), trustme.CA()], tmp_path / "ca.pem"
    file.write_bytes(b"".join(each.cert_pem.bytes() for each in authorities))
    runtime.settings = Settings(egress_allow="127.0.0.0/8", receiver_ca=file)
    return authorities


def status_after_sending(api, receiver):
    with receiver:
        subscriber = Subscriber(api, receiver.url)
        api.contact()
        deliver(api.runtime)
        (status,) = subscriber.statuses()
        api.delete(f"/connections/{subscriber.connection['id']}")
    return status


def test_each_authority_in_the_file_is_trusted_beside_the_systems(api, trusted, tmp_path, monkeypatch):
    systems = trustme.CA()
    systems.cert_pem.write_to_path(tmp_path / "system.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "system.pem"))
    assert [status_after_sending(api, receiver_of(each)) for each in (*trusted, systems)] == ["delivered"] * 3


def test_another_authority_and_another_name_are_still_refused(api, trusted):
    receivers = receiver_of(trustme.CA()), receiver_of(trusted[0], "hooks.test")
    assert [status_after_sending(api, each) for each in receivers] == ["retrying"] * 2


def test_a_file_that_has_gone_spends_no_attempt(api, trusted, runtime):
    runtime.settings.receiver_ca.unlink()
    pinned_clients.client_for.cache_clear()
    status_after_sending(api, receiver_of(trusted[0]))
    assert [each["attempts"] for each in api.items("/deliveries")] == [0]


def test_a_file_with_no_certificate_is_refused_at_the_start(tmp_path):
    trustme.CA().private_key_pem.write_to_path(tmp_path / "key.pem")
    with pytest.raises(ValidationError, match="certificates in PEM"):
        Settings(receiver_ca=tmp_path / "key.pem")
