"""What every layer needs: arrays, compilation, errors, threads, memory and files."""
