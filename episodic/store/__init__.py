"""Build stores, cache them and read them. See docs/store.md."""
