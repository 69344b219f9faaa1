"""Signs requests for Amazon Managed Service for Prometheus with Signature Version 4. It needs the `aws` extra."""

import re
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import requests

from ullage.errors import UllageError

_SERVICE = "aps"
_WORKSPACE_HOST = re.compile(
    r"aps-workspaces(?:-fips)?\.(?P<region>[a-z]+(?:-[a-z]+)+-\d+)\.(?:amazonaws\.com(?:\.cn)?|api\.aws)"
)


def region_in_url(url: str) -> str:
    """Return the region of a workspace at one of Amazon's public addresses, or the empty string for any other URL."""
    parts = urlsplit(url)
    match = _WORKSPACE_HOST.fullmatch(parts.hostname or "")
    return match["region"] if match and parts.scheme == "https" else ""


class AmazonSigner:
    """Signs requests with the credentials that the `aws` command would use. The library renews those that expire."""

    def __init__(self, region: str) -> None:
        self._region = region
        self._credentials: Any = None

    def sign(self, request: requests.PreparedRequest) -> dict[str, str]:
        """Return the headers that sign a request. The request's query is rewritten in the form that is signed."""
        try:
            from botocore.auth import SigV4Auth
            from botocore.awsrequest import AWSRequest
        except ImportError:
            raise UllageError("signing for Amazon needs botocore: install Ullage with its `aws` extra") from None

        # Amazon checks the signature against a query in which a space is %20, and `requests` writes it as a plus sign.
        url = urlsplit(request.url or "")
        request.url = url._replace(query=urlencode(parse_qsl(url.query), quote_via=quote)).geturl()
        signed = AWSRequest(method=request.method, url=request.url)
        SigV4Auth(self._current_credentials(), _SERVICE, self._region).add_auth(signed)
        return dict(signed.headers)

    def _current_credentials(self) -> Any:
        from botocore.session import Session

        try:
            self._credentials = self._credentials or Session().get_credentials()
            current = self._credentials and self._credentials.get_frozen_credentials()
        except Exception as error:
            # The library raises errors of many classes, and their text may quote what a login program printed.
            raise UllageError(
                f"can't get AWS credentials ({type(error).__name__}); run `aws sts get-caller-identity` to see why"
            ) from None
        if not current:
            raise UllageError("no AWS credentials were found; set AWS_PROFILE, or log in with the `aws` command")
        return current
