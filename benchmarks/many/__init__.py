"""What many sandboxes at once cost, and that they leave nothing behind."""
