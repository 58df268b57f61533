"""The exact filter, and the model over joint states that it works on."""
