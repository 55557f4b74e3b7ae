"""The data that lastgood reads, stores and sends."""
