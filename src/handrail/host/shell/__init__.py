"""Commands, jobs and helper programs, run through the enclosure."""
