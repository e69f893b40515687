"""Many files, on one machine or a farm. `hdrtv.run_batch` is the way in."""
