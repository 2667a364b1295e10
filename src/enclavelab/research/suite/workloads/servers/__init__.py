"""Real servers, as ready jobs."""
