"""The scorecard of a period, and the evidence for one slot."""
