"""Sound that is encoded or measured: grouping channels into mixes, decoding them in step, loudness and encoding."""
