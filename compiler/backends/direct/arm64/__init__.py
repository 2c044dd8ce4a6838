"""AArch64, with the calling convention of Linux."""
