"""What `samebits diff` does: builds kernels at two revisions of the compiler, and says what changed."""
