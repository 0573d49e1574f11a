"""The bytes of each format into blocks of cells."""
