"""The page of a workload whose pods are refused."""

from tui.cells import facts
from tui.filtering import Keep
from tui.panels import Listing, ListPanel, TextPanel
from tui.scene import Scene
from tui.screens.pods import pod_listing
from tui.view import View
from ullage.model.pod import Pod
from ullage.model.snapshot import Input
from ullage.model.wording import age, count
from widgets.canvas import Drawing


class RefusalPage(View):
    inputs = (Input.EVENTS, Input.REPLICA_SETS, Input.PODS)

    def __init__(self, key: str) -> None:
        super().__init__(key, TextPanel("Refused", self._facts, snug=True), ListPanel("Pods that exist", self._pods))

    def _facts(self, scene: Scene) -> Drawing:
        refused = next((one for one in scene.refused if one.key == self.heading), None)
        if refused is None:
            return facts([("State", "Its pods are no longer refused.", "ok")])
        return facts(
            [
                ("Missing", count(refused.missing, "pod") if refused.missing else "", "bad"),
                ("Since", f"{age(scene.now - refused.since)} ago" if refused.since else "", ""),
                ("Cause", refused.message, "warn"),
            ]
        )

    def _pods(self, scene: Scene, keep: Keep) -> Listing[Pod]:
        namespace, _, name = self.heading.partition("/")
        pods = [pod for pod in scene.snapshot.pods.by_name(namespace) if pod.workload == name]
        return pod_listing(scene, keep, pods, "None")
