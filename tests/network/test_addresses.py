"""Nothing here connects: addresses are only classified, and routes only planned."""

import socket
from ipaddress import IPv6Address, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.core.addresses import canonical_host, classify, parse_authority
from handrail.core.effects import Connect
from handrail.core.errors import Denied, Failed, Invalid
from handrail.network.routing import Router
from handrail.network.upstream import upstream_for
from handrail.policy.patterns.hosts import named_hosts
from loopback import Rules

CLASSES = {
    "public": "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101 2002:101:101::",
    "loopback": "127.0.0.1 127.255.0.3 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::",
    "unspecified": "0.0.0.0 0.1.2.3 ::",
    "private": "10.1.2.3 172.31.255.255 192.168.0.1 100.64.0.1 fd00::1 fec0::1 64:ff9b:1::1 2002:a00:1::",
    "link-local": "169.254.1.1 fe80::1 ::ffff:169.254.1.1 64:ff9b::a9fe:101",
    "multicast": "224.0.0.1 ff02::1",
    "reserved": "255.255.255.255 198.18.0.1 192.0.0.8 2001:db8::1 2001::1 ::7f00:1 ::ffff:0:7f00:1 100::1",
}
SITE = Connect("site.test", 443)


@pytest.mark.parametrize(("kind", "address"), [(k, a) for k, all in CLASSES.items() for a in all.split()])
def test_address_classes(kind, address):
    assert classify(ip_address(address)) == kind


@given(st.ip_addresses(v=4))
def test_wrapping_an_address_in_ipv6_keeps_its_class(address):
    number = int(address)
    for wrapped in (0xFFFF << 32 | number, 0x64FF9B << 96 | number, 0x2002 << 112 | number << 80):
        assert classify(IPv6Address(wrapped)) == classify(address)


@pytest.mark.parametrize(
    ("spelling", "host"),
    [
        *((s, "127.0.0.1") for s in ("2130706433", "0x7F000001", "0177.0.0.01", "127.1", "0x7f.0.1")),
        *((s, "127.0.0.1") for s in ("127.0.0.1.", "::FFFF:7f00:1", "１２７。０。０。１")),
        ("0", "0.0.0.0"),
        ("0:0:0:0:0:0:0:1", "::1"),
        ("Site.TEST.", "site.test"),
        ("faß.test", "xn--fa-hia.test"),
        ("_srv.1.test", "_srv.1.test"),
    ],
)
def test_each_host_has_one_spelling(spelling, host):
    assert canonical_host(spelling) == host


@given(
    st.lists(st.tuples(st.sampled_from(["%d", "0%o", "0x%x"]), st.integers(0, 300)), min_size=1, max_size=5)
)
def test_numbers_are_read_as_the_c_library_reads_them(parts):
    text = ".".join(form % number for form, number in parts)
    try:
        expected = socket.inet_ntoa(socket.inet_aton(text))
    except OSError:
        with pytest.raises(Invalid):
            canonical_host(text)
    else:
        assert canonical_host(text) == expected


@pytest.mark.parametrize(
    "text", ["", "a..b", "a b", "a\0.test", "a\n", "a/b", "a@b", "*.a", "a.1", "09", "fe80::1%lo", "a" * 64]
)
def test_what_is_no_host_is_refused(text):
    with pytest.raises(Invalid):
        canonical_host(text)


@pytest.mark.parametrize("text", ["a", "a:0", "a:65536", "a:-1", "a:8 0", "::1:80", "[a]:80", "a:٨٠"])
def test_what_is_no_authority_is_refused(text):
    with pytest.raises(Invalid):
        parse_authority(text)


@pytest.mark.parametrize(
    ("pattern", "covers"),
    [
        ("SITE.test", True),
        ("site.test:443", True),
        ("*.test", True),
        ("site.test:80", False),
        ("*.site.test", False),
        ("site.test.:*", True),
    ],
)
def test_patterns_of_an_escalation(pattern, covers):
    assert named_hosts(pattern).covers(SITE) is covers


def route(addresses, rules=None, **environ):
    return Router(rules or Rules(), environ, lambda name: addresses).route(SITE, "https")


@pytest.mark.parametrize("address", [all.split()[0] for kind, all in CLASSES.items() if kind != "public"])
def test_only_a_rule_on_the_address_opens_one_that_is_not_public(address):
    with pytest.raises(Denied, match=rf"net\({address}:443\)"):
        route([address], Rules(named={"site.test", f"{address}:80"}))
    assert route([address], Rules(named={address})).addresses == (address,)


def test_private_addresses_are_dropped_from_among_public_ones():
    assert route(["10.0.0.1", "1.1.1.1", "::ffff:10.0.0.2"]).addresses == ("1.1.1.1",)


@pytest.mark.parametrize("address", ["1.1.1.1", "::ffff:1.1.1.1", "64:ff9b::101:101"])
def test_a_deny_rule_on_an_address_holds_for_names_that_lead_to_it(address):
    with pytest.raises(Denied, match="denies this"):
        route([address], Rules(denied={"1.1.1.1"}))


def test_an_upstream_is_not_given_a_name_with_any_private_address():
    with pytest.raises(Denied):
        route(["1.1.1.1", "10.0.0.1"], https_proxy="proxy.test:1")


def test_a_name_without_addresses_fails_unless_an_upstream_may_know_it():
    with pytest.raises(Failed, match="no address"):
        route([])
    assert route([], https_proxy="proxy.test:1").upstream.server == ("proxy.test", 1)


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        ("*", "a.test", True),
        ("b.test, a.test", "a.test", True),
        ("a.test", "x.a.test", True),
        (".a.test", "a.test", True),
        ("*.a.test", "x.a.test", True),
        ("a.test", "xa.test", False),
        ("a.test:80", "a.test", False),
        ("10.0.0.0/8", "10.2.3.4", True),
        ("10.0.0.0/8,/,<local>", "11.2.3.4", False),
        ("fd00::1", "fd00::1", True),
    ],
)
def test_no_proxy(no_proxy, host, direct):
    environ = {"ALL_PROXY": "proxy.test", "NO_PROXY": no_proxy}
    assert (upstream_for(Connect(host, 443), "https", environ) is None) is direct


def test_a_bad_upstream_is_named_without_its_password():
    with pytest.raises(Failed, match="HTTPS_PROXY") as caught:
        upstream_for(SITE, "https", {"HTTPS_PROXY": "ftp://me:hunter2@proxy.test"})
    assert "hunter2" not in str(caught.value)
