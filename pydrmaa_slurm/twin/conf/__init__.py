"""Read a site's configuration files."""
