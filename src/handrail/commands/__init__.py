"""Runs commands, jobs and helper programs, and keeps their sandbox up."""
