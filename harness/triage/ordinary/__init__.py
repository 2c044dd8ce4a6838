"""From a failure of ordinary Python to one reduced, named finding."""
