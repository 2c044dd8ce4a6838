"""The store as a static site. Each module makes plain data for one subject, and `site` renders the pages from it."""
