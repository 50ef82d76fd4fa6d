"""The experiments behind the verdicts and the lessons that take more than one call of `evaluate`."""
