"""The options that say which cluster to connect to, and as which user."""

from dataclasses import dataclass, field, replace

from msgspec import structs

from ullage.errors import UllageError
from ullage.files.documents import expand_home
from ullage.sources.kube.kubeconfig import KubeconfigContext, find_kubeconfig
from ullage.sources.prometheus.settings import PrometheusSettings


@dataclass(frozen=True)
class Access:
    """Which cluster to read, and as whom. The first five fields mean the same as kubectl's options."""

    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None
    """Ullage reads all namespaces if the user may. If not, it reads only this one."""
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    prometheus: PrometheusSettings = field(default_factory=PrometheusSettings)
    allow_writes: bool = False

    def kubectl(self, context: str) -> tuple[str, ...]:
        """Return the first words of a kubectl command that reaches the same cluster as the same user."""
        path = self.kubeconfig and expand_home(self.kubeconfig).absolute()
        options = [("kubeconfig", path), ("context", context), ("as", self.as_user)]
        options += [("as-group", group) for group in self.as_groups]
        return "kubectl", *(f"--{name}={value}" for name, value in options if value)

    def resolve(self) -> KubeconfigContext:
        """Read the kubeconfig, and return the chosen context with these options applied to it."""
        context = find_kubeconfig(self.kubeconfig).context(self.context)
        as_user = self.as_user or context.user.as_user
        as_groups = self.as_groups or context.user.as_groups
        if as_groups and not as_user:
            raise UllageError("impersonating a group needs a user too: add --as")
        user = structs.replace(context.user, as_user=as_user, as_groups=as_groups)
        return replace(context, user=user, namespace=self.namespace or context.namespace)
