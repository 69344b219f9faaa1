"""The user's settings file. Flags and the environment stand above it."""

import locale
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from tui.shell.themes import ThemeName
from ullage.errors import UllageError
from ullage.model.record import Record

if TYPE_CHECKING:
    from ullage.sources.prometheus.settings import PrometheusSettings

VERSION = 1


class ColumnSettings(Record, frozen=True):
    hide: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    """Each gets a column on Nodes."""


ColumnsByTable = Mapping[Literal["nodes", "pods", "throttles", "quotas", "pending"], ColumnSettings]


class SavedPrometheusSettings(Record, frozen=True):
    url: str | None = None
    matcher: str = ""
    token_file: str = ""
    headers: dict[str, str] = {}
    ca: str = ""
    timeout: float = 15

    def settings(self) -> "PrometheusSettings":
        from ullage.files.documents import expand_home
        from ullage.sources.prometheus.settings import PrometheusSettings

        if (self.token_file or self.headers) and not self.url:
            raise UllageError("tokenFile and headers need the url that they are for")
        token_file, ca = (
            name and str(settings_path().parent / expand_home(name)) for name in (self.token_file, self.ca)
        )
        return PrometheusSettings(self.url, self.matcher, "", token_file, None, self.headers, ca, self.timeout)


class ContextSettings(Record, frozen=True):
    theme: ThemeName | None = None
    columns: ColumnsByTable = {}
    prometheus: SavedPrometheusSettings = SavedPrometheusSettings()


class UserSettings(Record, frozen=True):
    version: int = VERSION
    theme: ThemeName | None = None
    columns: ColumnsByTable = {}
    ascii: bool = False
    mouse: bool = True
    contexts: dict[str, ContextSettings] = {}

    def for_context(self, context: str) -> ContextSettings:
        own = self.contexts.get(context, ContextSettings())
        return replace(own, theme=own.theme or self.theme, columns={**self.columns, **own.columns})


DEFAULT_SETTINGS = UserSettings()


def settings_path() -> Path:
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "ullage", "config.yaml")
    return Path(os.environ.get("ULLAGE_CONFIG") or usual)


def wants_ascii(settings: UserSettings) -> bool:
    """Python would write UTF-8 even where the locale says that the terminal has none."""
    if asked := os.environ.get("ULLAGE_ASCII"):
        return asked.lower() not in ("0", "false", "no")
    return settings.ascii or locale.getencoding().upper().replace("-", "") != "UTF8"


def read_settings() -> UserSettings:
    if not (os.environ.get("ULLAGE_CONFIG") or os.path.lexists(settings_path())):
        return DEFAULT_SETTINGS
    from ullage.files import go_config

    settings, unknown = go_config.read_go_config(str(settings_path()), UserSettings, may_be_empty=True)
    if settings.version != VERSION:
        raise UllageError(f"{settings_path()}: is of version {settings.version}, and this release reads {VERSION}")
    # A slip in `matcher` would mix clusters, and a warning would be gone behind the console's screen.
    for key in unknown[:1]:
        hint = "; it belongs under a name in `contexts`" if key.name.lower() == "prometheus" else key.suggestion
        raise UllageError(f"{settings_path()}: unknown key {key.name}{hint}")
    for name, context in settings.contexts.items():
        try:
            context.prometheus.settings()
        except UllageError as error:
            raise UllageError(f"{settings_path()}: contexts.{name}: {error}") from None
    return settings
