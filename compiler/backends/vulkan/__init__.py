"""The Vulkan backend: SPIR-V compute shaders, and the host code that runs them."""
