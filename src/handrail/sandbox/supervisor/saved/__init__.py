"""What the listener, which writes a command's log, shares with the history, which reads it."""
