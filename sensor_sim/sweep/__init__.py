"""One bag for each combination of seeds and parameter values, recorded on Ray."""
