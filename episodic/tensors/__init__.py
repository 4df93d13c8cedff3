"""Row numbers to padded tensors, and the containers that hold them."""
