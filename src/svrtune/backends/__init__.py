"""Ways to run a batch of warm-start chains. Every back end gives the same answers."""
