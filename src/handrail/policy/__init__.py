"""Rules, modes and shell analysis: pure functions from a call to a decision."""
