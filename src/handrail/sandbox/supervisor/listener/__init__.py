"""The parent of a spawner. Seccomp stops its commands' changing system calls until this has answered.

It saves what a call is about to destroy, and lets the call go on. On a backend without mounts it also keeps
the masks: there it makes the calls itself, since a command can change a path after it has been read.
"""
