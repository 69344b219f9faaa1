"""The user's settings file. Flags and the environment stand above it."""

import locale
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from tui.themes import ThemeName
from ullage.errors import UllageError
from ullage.model.record import Record

if TYPE_CHECKING:
    from ullage.sources.prometheus.settings import PrometheusSettings

VERSION = 1


class Columns(Record, frozen=True):
    hide: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    """Each gets a column on Nodes."""


Layout = Mapping[Literal["nodes", "pods", "throttles", "quotas", "pending"], Columns]


class Prometheus(Record, frozen=True):
    url: str | None = None
    matcher: str = ""
    token_file: str = ""
    headers: dict[str, str] = {}
    ca: str = ""
    timeout: float = 15

    def settings(self) -> "PrometheusSettings":
        from ullage.sources.documents import at_home
        from ullage.sources.prometheus.settings import PrometheusSettings

        if (self.token_file or self.headers) and not self.url:
            raise UllageError("tokenFile and headers need the url that they are for")
        token_file, ca = (name and str(path().parent / at_home(name)) for name in (self.token_file, self.ca))
        return PrometheusSettings(self.url, self.matcher, "", token_file, None, self.headers, ca, self.timeout)


class ForContext(Record, frozen=True):
    theme: ThemeName | None = None
    columns: Layout = {}
    prometheus: Prometheus = Prometheus()


class Settings(Record, frozen=True):
    version: int = VERSION
    theme: ThemeName | None = None
    columns: Layout = {}
    ascii: bool = False
    mouse: bool = True
    contexts: dict[str, ForContext] = {}

    def under(self, context: str) -> ForContext:
        own = self.contexts.get(context, ForContext())
        return replace(own, theme=own.theme or self.theme, columns={**self.columns, **own.columns})


NO_SETTINGS = Settings()


def path() -> Path:
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "ullage", "config.yaml")
    return Path(os.environ.get("ULLAGE_CONFIG") or usual)


def wants_ascii(settings: Settings) -> bool:
    """Python would write UTF-8 even where the locale says that the terminal has none."""
    if asked := os.environ.get("ULLAGE_ASCII"):
        return asked.lower() not in ("0", "false", "no")
    return settings.ascii or locale.getencoding().upper().replace("-", "") != "UTF8"


def read_settings() -> Settings:
    if not (os.environ.get("ULLAGE_CONFIG") or os.path.lexists(path())):
        return NO_SETTINGS
    from ullage.sources import lenient

    settings, unknown = lenient.read(str(path()), Settings, may_be_empty=True)
    if settings.version != VERSION:
        raise UllageError(f"{path()}: is of version {settings.version}, and this release reads {VERSION}")
    # A slip in `matcher` would mix clusters, and a warning would be gone behind the console's screen.
    for key in unknown[:1]:
        hint = "; it belongs under a name in `contexts`" if key.name.lower() == "prometheus" else key.suggestion
        raise UllageError(f"{path()}: unknown key {key.name}{hint}")
    for name, context in settings.contexts.items():
        try:
            context.prometheus.settings()
        except UllageError as error:
            raise UllageError(f"{path()}: contexts.{name}: {error}") from None
    return settings
