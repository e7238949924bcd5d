"""Building, checking, caching and running TensorRT engines. No module here imports TensorRT until it is called."""
