"""Chooses an HTTP proxy from the environment variables, by the rules of Go's HTTP client, which kubectl uses.

Python's own rules differ: they read `ALL_PROXY` and the system's settings, prefer the lower-case variables, and match
the entries of `NO_PROXY` in another way.
"""

import os
import re
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOST_AND_PORT = re.compile(r"(?:\[(?P<bracketed>[^]]*)\]|(?P<plain>[^:]*)):(?P<port>[^:]*)")
_CIDR = re.compile(r"[^/]+/\d+")


def proxy_from_environment(url: str) -> str | None:
    """Return the URL of the proxy to use for a request, or None to connect directly."""
    parts = urlsplit(url)
    if parts.scheme not in _DEFAULT_PORTS:
        return None
    proxy = _read_variable(f"{parts.scheme}_proxy")
    if not proxy or is_loopback(url):
        return None
    host = _to_ascii(parts.hostname or "")
    port = str(parts.port or _DEFAULT_PORTS[parts.scheme])
    entries = [entry.strip().lower() for entry in _read_variable("no_proxy").split(",")]
    if any(_entry_matches(entry, host, port) for entry in entries):
        return None
    return normalize_proxy(proxy)


def normalize_proxy(proxy: str) -> str:
    """Return a proxy's address as a URL that means to Python's HTTP libraries what the address means to Go."""
    parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    if parts.scheme == "socks5":
        # Let the proxy resolve the server's name, which is often known only on its side.
        parts = parts._replace(scheme="socks5h")
    return parts.geturl()


def is_loopback(url: str) -> bool:
    """Return whether a URL points at this machine."""
    host = urlsplit(url).hostname or ""
    address = _parse_address(host)
    return address.is_loopback if address else host == "localhost"


def _read_variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _entry_matches(entry: str, host: str, port: str) -> bool:
    """Return whether one entry of `NO_PROXY` covers a server. A malformed entry covers nothing."""
    if entry == "*":
        return True
    address = _parse_address(host)
    if _CIDR.fullmatch(entry):
        with suppress(ValueError):
            return address is not None and address in ip_network(entry, strict=False)
    if match := _HOST_AND_PORT.fullmatch(entry):
        if match["port"] not in ("", port):
            return False
        entry = match["bracketed"] or match["plain"] or ""
    if address:
        return address == _parse_address(entry)
    return bool(entry) and _domain_matches(entry, host)


def _domain_matches(domain: str, host: str) -> bool:
    """Return whether a host is in a domain. `.example.com` and `*.example.com` cover only the subdomains."""
    if domain.startswith(("*.", ".")):
        _, _, parent = domain.partition(".")
        return host.endswith(f".{_to_ascii(parent)}")
    return f".{host}".endswith(f".{_to_ascii(domain)}")


def _parse_address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address


def _to_ascii(name: str) -> str:
    try:
        return name.encode("idna").decode()
    except UnicodeError:
        return name
