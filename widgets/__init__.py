"""Tables, gauges and charts for a terminal. They know nothing of Kubernetes."""
