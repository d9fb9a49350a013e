"""The program that runs inside the sandbox, under `python -I -S`.

The *init* starts *spawners* and runs no command. A spawner confines itself once, and from then on starts
commands, which inherit its confinement. On Linux a *listener* stands between the init and a spawner whose
commands can write. The host decides what is allowed; this package only carries it out.

Every session waits for it to start, so it imports nothing of Handrail and, where the standard library wraps
a C module in a slow import (`socket`, `signal`), the C module.
"""
