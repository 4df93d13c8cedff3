"""What frameworks need in order to resume a `Loader` exactly."""
