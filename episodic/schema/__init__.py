"""The fields of a sample: their usual names, their spelling, and the record that holds them."""
