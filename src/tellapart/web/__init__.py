"""HTTP routes and static pages."""
