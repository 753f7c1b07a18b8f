"""Training the atoms and settings of nmf-online through the method itself."""
