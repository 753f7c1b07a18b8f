"""Training of the networks, and tuning of settings. Needs PyTorch; the product never imports it."""
