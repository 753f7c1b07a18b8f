"""Training of the nmf-net weights. Needs PyTorch; the product never imports it."""
