"""The subcommands of `samebits`, one a module."""
