"""The one driver, with its gain schedules, oracles, trackers and recorded paths."""
