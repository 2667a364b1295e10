"""What stands between a program and the host. Each runtime has a folder."""
