"""What writing any runtime's configuration needs."""
