"""Records what each call changed, and reverses it."""
