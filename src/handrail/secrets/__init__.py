"""Stand-ins for secrets, and the masking of secrets in what Handrail shows and stores."""
