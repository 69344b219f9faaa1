"""Reading and writing files as people really save them: YAML, JSON, CSV and timestamps."""
