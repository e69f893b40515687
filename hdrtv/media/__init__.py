"""Reading and writing video and picture files. This is the only package that imports PyAV."""
