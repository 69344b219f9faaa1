"""kube-scheduler's plugins, one in each module, under the plugin's own name.

A plugin's module holds its `FilterFailure` classes and its functions, and ends with its `PLUGIN`. Two modules hold
what several plugins share: `matching_pods` and `volume_claims`.
"""
