"""Simon, the scheduling simulator, on the engine: its configs, phases, GPU policies, exports and sweeps."""
