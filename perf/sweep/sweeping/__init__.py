"""The parts of strand_sweep."""
