import pytest

from egor_scrapy.errors import BadInput
from egor_scrapy.rules.addresses import AddressGuard

PUBLIC_V4 = ["1.2.3.4", "100.63.255.255", "100.128.0.0", "172.15.255.255", "172.32.0.0", "223.255.255.255"]
SPECIAL_V4 = [
    *("0.0.0.0", "0.1.2.3", "10.0.0.1", "100.64.0.1", "127.0.0.1", "127.255.0.1", "169.254.1.1"),
    *("172.16.0.1", "172.31.255.255", "192.0.0.9", "192.0.2.1", "192.168.1.1", "198.19.0.1"),
    *("198.51.100.1", "203.0.113.1", "224.0.0.1", "240.0.0.1", "255.255.255.255"),
]
SPECIAL_V6 = [
    *("::", "::1", "::10.0.0.1", "::1.2.3.4", "::ffff:0:10.0.0.1", "64:ff9b:1::1", "100::1", "2001:2::1"),
    *("2001:db8::1", "3fff::1", "fc00::1", "fd12::1", "fe80::1", "fec0::1", "ff02::1", "2a00::1%eth0"),
]


def is_public(address):
    return bool(AddressGuard([]).allowed([address], is_seed_host=False))


def forms(address):
    """As it is, mapped, through NAT64, as 6to4, and as a Teredo client."""
    number = int.from_bytes(bytes(map(int, address.split("."))))
    high, low = divmod(number, 0x10000)
    teredo = f"2001:0:102:304::{high ^ 0xFFFF:x}:{low ^ 0xFFFF:x}"
    return [address, f"::ffff:{address}", f"64:ff9b::{address}", f"2002:{high:x}:{low:x}::1", teredo]


def test_an_ipv4_address_is_judged_the_same_in_every_form():
    for address in PUBLIC_V4 + SPECIAL_V4:
        for form in forms(address):
            assert is_public(form) == (address in PUBLIC_V4), form


def test_only_global_unicast_ipv6_is_public():
    assert all(map(is_public, ["2a00::1", "[2600::1]", "2001:200::1"]))
    assert list(filter(is_public, SPECIAL_V6)) == []


def test_what_is_no_address_is_not_public():
    assert (
        list(filter(is_public, ["", "example.org", "127.1", "0x7f.0.0.1", "010.0.0.1", "2130706433"])) == []
    )


def test_the_guard_passes_public_addresses_and_listed_networks_in_order():
    guard = AddressGuard([" 10.1.2.3/16", "fd00::/8", "192.168.0.7", ""])
    passed = ("10.1.9.9", "1.2.3.4", "::ffff:10.1.0.1", "fd00::1", "192.168.0.7")
    assert guard.allowed(["10.2.0.1", *passed, "192.168.0.8", "::1", "junk"], is_seed_host=False) == passed


def test_a_host_that_a_seed_names_may_be_anywhere():
    assert AddressGuard([]).allowed(["127.0.0.1", "::1"], is_seed_host=True) == ("127.0.0.1", "::1")


@pytest.mark.parametrize("text", ["intranet", "10.0.0.0/33", "10.*"])
def test_a_bad_network_is_named_with_an_example(text):
    with pytest.raises(BadInput, match=r"10\.0\.0\.0/8") as caught:
        AddressGuard([text])
    assert text in str(caught.value)
