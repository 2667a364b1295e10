"""The SGXTuner paper's own programs, figures and conclusions."""
