"""The parts of the pytest plugin that are imported when it is used."""
