"""The guard as a pure function. No address here is ever dialled or looked up."""

from ipaddress import ip_address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onefold.integrations.address_guard import Refused, check_url, permitted, refusal

NOT_PUBLIC = [
    *("0.0.0.0", "0.1.2.3", "127.0.0.1", "10.0.0.1", "172.16.0.1", "192.168.1.1", "100.64.0.1", "169.254.0.1"),
    *("192.0.0.9", "192.0.2.1", "198.18.0.1", "192.88.99.1", "224.0.1.1", "239.1.1.1", "240.0.0.1", "255.255.255.255"),
    *("::", "::1", "fe80::1", "fc00::1", "fd00::1", "fec0::1", "ff02::1", "ff0e::1", "2001:db8::1", "3fff::1"),
    *("::ffff:10.0.0.1", "::10.0.0.1", "::ffff:0:a00:1", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:a00:1::", "2001::1"),
]
PUBLIC = ["11.0.0.1", "172.32.0.1", "100.128.0.1", "2a00::1", "::ffff:11.0.0.1"]
OFFICE = [ip_network("10.1.0.0/16")]


@pytest.mark.parametrize("address", NOT_PUBLIC)
def test_an_address_that_is_not_public_is_refused(address):
    assert "not public" in refusal(ip_address(address), [], secure=True)


@pytest.mark.parametrize("address", PUBLIC)
def test_a_public_address_needs_https(address):
    assert refusal(ip_address(address), OFFICE, secure=True) is None
    assert "https" in refusal(ip_address(address), OFFICE, secure=False)


@given(st.ip_addresses(v=4))
def test_no_ipv6_form_of_an_address_gets_further_than_the_address_itself(address):
    mapped = ip_address(0xFFFF << 32 | int(address))
    assert refusal(mapped, [], secure=True) == refusal(address, [], secure=True)
    for wrapped in 0x64FF9B << 96 | int(address), 0x2002 << 112 | int(address) << 80:
        assert refusal(ip_address(wrapped), [], secure=True)


def test_an_allowed_network_takes_plain_http_and_opens_no_other():
    verdicts = [refusal(ip_address(each), OFFICE, secure=False) for each in ("10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1")]
    assert [verdict is None for verdict in verdicts] == [True, True, False]


def test_only_a_hosts_permitted_addresses_are_dialled():
    private, public = ip_address("10.0.0.1"), ip_address("11.0.0.1")
    assert permitted([private, public], [], secure=True) == [public]


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("https://10.0.0.1/", "not public"),
        ("https://012.0.0.1/", "not public"),
        ("https://167772161/", "not public"),
        ("https://0xa.1/", "not public"),
        ("https://１０.０.０.１/", "not public"),
        ("https://[::ffff:a00:1]/", "not public"),
        ("https://10.0.0.1\\@hooks.test/", "not public"),
        ("https://LOCALHOST./", "not public"),
        ("https://app.localhost/", "not public"),
        ("http://hooks.test/", "must use https"),
        ("https://user:password@hooks.test/", "user name or password"),
        ("ftp://hooks.test/", "absolute URL"),
        ("hooks.test/path", "absolute URL"),
        ("", "absolute URL"),
        ("https://hooks.test/" + "x" * 2048, "limit of 2,048"),
    ],
)
def test_a_url_is_refused_at_once_where_that_can_be_told(url, reason):
    with pytest.raises(Refused, match=reason):
        check_url(url, [])
