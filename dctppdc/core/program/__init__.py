"""A fitted model as plain operations with packed constants: the source of its costs and its C."""
