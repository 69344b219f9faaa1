"""The room on each node and its sums, as the console's views ask for them."""

from tui.shell.context import Query, ViewContext, per_session
from ullage.headroom.groups import NO_ROOM, TOTAL, GroupRoom, GroupRoomCache, group_named
from ullage.headroom.rooms import NodeRoom, NodeRoomCache
from ullage.sources.kinds import NODE

_NODE_ROOM_CACHE = per_session(lambda _: NodeRoomCache())


def _node_rooms(context: ViewContext) -> list[NodeRoom]:
    if not context.snapshot.sync_status(NODE).has_data:
        return []
    return context.get(_NODE_ROOM_CACHE)(context.snapshot)


NODE_ROOMS = Query(_node_rooms)
"""The room on every node. Only the nodes that changed are computed again."""


def group_rooms(context: ViewContext, rooms: list[NodeRoom], label: str = "") -> list[GroupRoom]:
    """Return the sum of these rooms for each value of a node label. Without a label, the total comes first."""
    # Filtered rooms get a cache of their own, so that they do not evict the sums of the whole cluster.
    is_whole_cluster = len(rooms) == len(context.get(NODE_ROOMS))
    cache = context.session.memoize((GroupRoomCache, label, is_whole_cluster), (), lambda: GroupRoomCache(label))
    return cache(rooms)


def _total_room(context: ViewContext) -> GroupRoom:
    return group_named(group_rooms(context, context.get(NODE_ROOMS)), TOTAL) or NO_ROOM


TOTAL_ROOM = Query(_total_room)
"""The room of the whole cluster, apart from its virtual nodes."""
