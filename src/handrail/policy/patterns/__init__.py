"""The patterns inside a rule's brackets, one module for each kind."""
