"""The host side of the sandbox: what is inside it, what is masked, and what commands may leave behind."""
