"""A connection pool for one cluster and one client certificate."""

import ipaddress
import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

import urllib3

from ullage.errors import UllageError
from ullage.sources.kube.credentials import Credential, read_inline_or_file
from ullage.sources.kube.kubeconfig import KubeconfigCluster


def connection_pool(cluster: KubeconfigCluster, server: str, credential: Credential) -> urllib3.PoolManager:
    # The import takes half a second, which the first frame should not wait for.
    from kubernetes.client import Configuration
    from kubernetes.client.rest import RESTClientObject

    settings = Configuration(host=server)
    settings.keep_alive = True
    settings.connection_pool_maxsize = 32
    settings.verify_ssl = not cluster.insecure_skip_tls_verify
    settings.tls_server_name = cluster.tls_server_name
    if cluster.proxy_url:
        settings.proxy, settings.no_proxy = cluster.proxy_url, ""
    elif is_loopback(server):
        settings.proxy = None
    if settings.proxy:
        proxy = urlsplit(settings.proxy if "://" in settings.proxy else f"http://{settings.proxy}")
        # Like kubectl, let a SOCKS proxy resolve the name, which is often known only on its side.
        settings.proxy = proxy._replace(scheme="socks5h" if proxy.scheme == "socks5" else proxy.scheme).geturl()
        if proxy.username and proxy.scheme.startswith("http"):
            login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
            settings.proxy_headers = urllib3.make_headers(proxy_basic_auth=login)
    try:
        pool: urllib3.PoolManager = RESTClientObject(settings).pool_manager
    except ValueError:
        raise UllageError("the proxy's address must start with http://, https:// or socks5://") from None
    pool.connection_pool_kw["ssl_context"] = _tls(cluster, credential)
    if cluster.insecure_skip_tls_verify:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    return pool


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _tls(cluster: KubeconfigCluster, credential: Credential) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Go's rules: any certificate in the CA file is an anchor, and older CAs need not pass the strict checks.
    context.verify_flags = (context.verify_flags | ssl.VERIFY_X509_PARTIAL_CHAIN) & ~ssl.VERIFY_X509_STRICT
    try:
        if cluster.insecure_skip_tls_verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif authority := read_inline_or_file(cluster.certificate_authority_data, cluster.certificate_authority):
            context.load_verify_locations(cadata=authority.decode("ascii", errors="ignore"))
        else:
            context.load_default_certs()
        if credential.certificate:
            with _as_path(credential.certificate) as certificate, _as_path(credential.key) as key:
                context.load_cert_chain(certificate, key, password="")
    except (OSError, ValueError) as error:
        raise UllageError(f"the kubeconfig's certificates or key can't be used: {error}") from None
    return context


@contextmanager
def _as_path(content: bytes) -> Iterator[str]:
    """OpenSSL wants a path. A pipe gives it one without the key ever touching a disk."""
    reader, writer = os.pipe()
    try:
        os.set_blocking(writer, False)
        os.write(writer, content)
        os.close(writer)
        yield f"/dev/fd/{reader}"
    finally:
        os.close(reader)
