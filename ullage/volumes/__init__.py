"""What CSI drivers report to the scheduler: how many volumes a node can attach, and how much space is left."""
