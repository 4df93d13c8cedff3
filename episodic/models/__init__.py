"""What runs a model: its files, its inputs, and the layers that turn its states into vectors."""
