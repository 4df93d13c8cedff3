"""What users index: each source joins a plan to the gather."""
