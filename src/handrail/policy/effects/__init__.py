"""How each kind of effect is judged. `policy.decide` is the way in."""
