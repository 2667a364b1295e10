"""What reading any runtime's configuration file needs."""
