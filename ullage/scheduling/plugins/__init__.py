"""One module for each of kube-scheduler's plugins, with its filter, its score and its objections."""
