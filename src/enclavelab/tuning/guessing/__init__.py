"""The parts of the predicted prior."""
