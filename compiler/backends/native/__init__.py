"""What the C and QBE backends share: the entry points, the wrapper unit, linking and loading."""
