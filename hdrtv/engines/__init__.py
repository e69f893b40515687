"""The engines, which run a model on frames."""
