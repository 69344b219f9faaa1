"""How much room each node has left."""
