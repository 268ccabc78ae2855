"""Photos that are read, altered or rendered for training, and the 3D head behind them."""
