"""The TLS rules that the clients of the cluster and of Prometheus share."""

import ssl


def new_tls_context() -> ssl.SSLContext:
    """Return a context that checks certificates as Go does, and trusts no authority yet.

    Any certificate that is loaded is trusted, even if it is not a root. Older authorities need not pass the strict
    checks that Python makes from version 3.13.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags = (context.verify_flags | ssl.VERIFY_X509_PARTIAL_CHAIN) & ~ssl.VERIFY_X509_STRICT
    return context
