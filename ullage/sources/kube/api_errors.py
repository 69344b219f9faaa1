"""The errors of a request to the API server, and how to read one from a reply."""

from http import HTTPStatus

import msgspec
import urllib3

from ullage.errors import UllageError

_MAX_ERROR_BYTES = 1 << 16
_MAX_RETRY_AFTER_SECONDS = 120


class ApiError(UllageError):
    """The API server answered with an HTTP status other than 200."""

    def __init__(self, status: int, message: str, retry_after: float = 0, body: bytes = b"") -> None:
        super().__init__(f"the API server answered {status}: {message}")
        self.status = status
        self.message = message
        self.retry_after = retry_after
        """How many seconds the server asked us to wait."""
        self.body = body

    @property
    def is_kubernetes_status(self) -> bool:
        """Whether the API server wrote the reply itself, and did not pass on a Service's."""
        return _decode_error_body(self.body).get("kind") == "Status"


class ApiTimeoutError(UllageError):
    """The API server accepted a request, and then sent nothing for too long."""


def http_status(error: Exception) -> int | None:
    """Return the API server's HTTP status, or None if the error is not an answer from it."""
    return error.status if isinstance(error, ApiError) else None


def _retry_after(response: urllib3.BaseHTTPResponse) -> int:
    seconds = response.headers.get("Retry-After", "")
    return min(int(seconds), _MAX_RETRY_AFTER_SECONDS) if seconds.isdecimal() else 0


def read_error(response: urllib3.BaseHTTPResponse) -> ApiError:
    """Return the error that a response stands for, with the reason that the server gives, and close the response."""
    body = response.read(_MAX_ERROR_BYTES)
    response.close()
    response.release_conn()
    if response.status == HTTPStatus.UNAUTHORIZED:
        message = "the credentials were not accepted; log in again"
    else:
        message = str(_decode_error_body(body).get("message") or response.reason)
    return ApiError(response.status, message, _retry_after(response), body)


def _decode_error_body(body: bytes) -> dict[str, object]:
    try:
        return msgspec.json.decode(body, type=dict[str, object])
    except ValueError:
        return {}
