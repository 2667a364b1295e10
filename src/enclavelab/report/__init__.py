"""Views of result documents."""
