"""Values, shapes and layouts, put together as calls of a function."""
