"""The address guard, which keeps webhooks from reaching private networks. Nothing here opens a socket."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from pyreqwest.http import Url

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

MAX_URL_LENGTH = 2048

# Public IPv6 lives only here. That leaves out the NAT64, IPv4-compatible, site-local and multicast forms, which
# `is_global` lets through and which can all lead to a private IPv4 address.
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Listed because `is_global` passes them in some or all versions of Python.
_NOT_PUBLIC = tuple(
    ip_network(network)
    for network in (
        "192.0.0.0/24",  # protocol assignments
        "192.88.99.0/24",  # 6to4 relays
        "224.0.0.0/4",  # multicast
        "2001::/23",  # protocol assignments, Teredo among them
        "2002::/16",  # 6to4
        "3fff::/20",  # documentation
    )
)
_LOOPBACK = (ip_address("127.0.0.1"), ip_address("::1"))
_NEEDS_HTTPS = "must use https; plain http is only for the networks in ONEFOLD_EGRESS_ALLOW"


class Refused(ValueError):
    """The guard does not let a webhook go there. The message says why."""


@dataclass(frozen=True)
class Target:
    """A URL as the HTTP client reads it. Another parser could find another host in the same text."""

    url: Url
    host: str
    port: int
    secure: bool

    @property
    def known_addresses(self) -> Sequence[Address]:
        """The addresses that the host stands for without asking DNS: those of a literal, or of localhost."""
        if self.url.domain is None:
            return [ip_address(self.host.strip("[]"))]
        return _LOOPBACK if self.host.rstrip(".").rpartition(".")[2] == "localhost" else ()


def read_url(text: str) -> Target:
    if len(text) > MAX_URL_LENGTH:
        raise Refused(f"is longer than the limit of {MAX_URL_LENGTH:,} characters")
    url = Url(text) if Url.is_valid(text) else None
    if url is None or url.scheme not in ("http", "https") or not url.host_str:
        raise Refused("must be an absolute URL that starts with https://")
    if url.username or url.password:
        raise Refused("must not hold a user name or password; receivers check the signature instead")
    return Target(url, url.host_str, url.port_or_known_default or 0, secure=url.scheme == "https")


def check_url(text: str, allowed: Sequence[Network]) -> None:
    """Refuses a URL to which no request could ever be sent. A host name is checked later, at each DNS lookup."""
    target = read_url(text)
    if target.known_addresses:
        permitted(target.known_addresses, allowed, secure=target.secure)
    elif not target.secure and not allowed:
        raise Refused(_NEEDS_HTTPS)


def permitted(addresses: Iterable[Address], allowed: Sequence[Network], *, secure: bool) -> list[Address]:
    """Those of a host's addresses that may be dialled. Raises Refused if there is none."""
    verdicts = {address: refusal(address, allowed, secure=secure) for address in addresses}
    if passed := [address for address, reason in verdicts.items() if reason is None]:
        return passed
    raise Refused(next(iter(verdicts.values())))


def refusal(address: Address, allowed: Sequence[Network], *, secure: bool) -> str | None:
    """Why this address may not be dialled, or None if it may."""
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    if any(address in network for network in allowed):
        return None
    if not _is_public(address):
        # The address is left out: for a name, it would tell a stranger how the private network is laid out.
        return "leads to an address that is not public; an operator can allow its network with ONEFOLD_EGRESS_ALLOW"
    if not secure:
        return _NEEDS_HTTPS
    return None


def _is_public(address: Address) -> bool:
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not any(address in network for network in _NOT_PUBLIC)
