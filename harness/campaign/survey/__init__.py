"""`samebits survey`: all that the harness can find out about one Vulkan device, in a file that its owner can send."""
