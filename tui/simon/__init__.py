"""What the Simon pane keeps: its form, and the runs that it has started."""
