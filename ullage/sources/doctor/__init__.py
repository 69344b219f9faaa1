"""What a source can give, and what each gap costs."""
