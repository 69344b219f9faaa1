from dataclasses import dataclass, field, replace

from msgspec import structs

from ullage.errors import UllageError
from ullage.files.documents import expand_home
from ullage.sources.kube.kubeconfig import KubeconfigContext, find_kubeconfig
from ullage.sources.prometheus.settings import PrometheusSettings


@dataclass(frozen=True)
class Access:
    """Which cluster to read, and as whom. The first five mean what kubectl's options do."""

    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None
    """Read alone only if the user may not read every namespace."""
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    prometheus: PrometheusSettings = field(default_factory=PrometheusSettings)
    allow_writes: bool = False

    def kubectl(self, context: str) -> tuple[str, ...]:
        """The start of a command that reaches the same cluster as the same user."""
        file = self.kubeconfig and expand_home(self.kubeconfig).absolute()
        options = [("kubeconfig", file), ("context", context), ("as", self.as_user)]
        options += [("as-group", group) for group in self.as_groups]
        return "kubectl", *(f"--{name}={value}" for name, value in options if value)

    def resolve(self) -> KubeconfigContext:
        context = find_kubeconfig(self.kubeconfig).context(self.context)
        user = context.user
        user = structs.replace(user, as_user=self.as_user or user.as_user, as_groups=self.as_groups or user.as_groups)
        if user.as_groups and not user.as_user:
            raise UllageError("impersonating a group needs a user too: add --as")
        return replace(context, user=user, namespace=self.namespace or context.namespace)
