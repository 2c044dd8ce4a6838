"""A campaign: chunks of kernels judged in parallel, and their failures turned into findings by one writer."""
