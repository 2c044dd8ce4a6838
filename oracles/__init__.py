"""What a kernel means, written independently of the compiler."""
