"""Vulkan itself, with no knowledge of the compiler."""
