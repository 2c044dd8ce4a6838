"""The outside tools: finding, describing and installing them."""
