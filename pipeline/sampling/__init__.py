"""Which images `wgan sample` draws, how it draws them, and the folder that they go to."""
