"""PIXEL (Rust et al. 2023): a masked autoencoder over strips of rendered text."""
