"""What every write has in common: it is checked and confirmed first, and the user learns whether it happened."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus

from ullage.errors import UllageError
from ullage.reporter.lint_message import LintLevel, LintMessage
from ullage.sources.kube.api_errors import ApiError
from ullage.sources.source import Source


class NothingWrittenError(UllageError):
    """The server refused a write, so the cluster is certainly unchanged."""


def lint_cautions(messages: Sequence[LintMessage], refuse_at: LintLevel) -> list[str]:
    """Return the messages as cautions. Raise UllageError if one is as bad as `refuse_at`."""
    for message in messages:
        if message.level <= refuse_at:
            raise UllageError(f"refused: {message.flag_prefix}{message}")
    return [f"{message.description}: {message.consequence}" for message in messages]


def require_confirmation(source: Source, typed: str) -> None:
    """Raise UllageError unless the user typed the name of the context."""
    if typed.strip() != source.name:
        raise UllageError(f"what you typed is not the context's name, {source.name}, so nothing was written")


def refusal(error: ApiError, *, dry_run: bool) -> UllageError:
    """Return the error to raise for the server's answer to a write."""
    if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR and not dry_run:
        return error  # The server may have stored the object before it failed.
    return NothingWrittenError(f"nothing was written: {error}")


@contextmanager
def reporting_outcome(is_written: Callable[[], bool], if_written: str, if_unknown: str) -> Iterator[None]:
    """Make an error or a KeyboardInterrupt during a write say whether the cluster has changed.

    `is_written` asks the server. Its "no" is not final, because the request may still be on its way.
    """
    try:
        yield
    except NothingWrittenError:
        raise
    except UllageError as error:
        raise UllageError(f"{error}. {if_unknown}") from None
    except KeyboardInterrupt:
        try:
            message = if_written if is_written() else if_unknown
        except (UllageError, KeyboardInterrupt):
            message = if_unknown
        raise KeyboardInterrupt(message) from None
