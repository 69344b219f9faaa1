"""What slows work down: kube-throttler's throttles, and the kernel's CPU throttling."""
