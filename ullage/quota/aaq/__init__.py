"""application-aware-quota: its evaluator, its calculators and its gate."""
