"""What tools may ask of the host, as protocols."""
