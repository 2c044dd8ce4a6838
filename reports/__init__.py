"""Result records and their presentation."""
