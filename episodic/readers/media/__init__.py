"""Readers of images, sound and stored features."""
