"""The symbol and tone of each sync state. The console and `ullage doctor` share them, so this imports no Textual."""

from ullage.model.sync_status import SyncState

SYNC_STATE_SYMBOLS = {
    SyncState.LOADING: ("◌", "dim"),
    SyncState.CURRENT: ("●", "ok"),
    SyncState.STALE: ("▲", "warn"),
    SyncState.FORBIDDEN: ("⊘", "warn"),
    SyncState.ABSENT: ("○", "dim"),
    SyncState.FAILED: ("✖", "bad"),
}
