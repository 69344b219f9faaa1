"""What the tables of quotas and of throttles share: usage against a limit."""
