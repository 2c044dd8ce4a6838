"""Our own machine code for x86-64 and AArch64, with no outside tool."""
