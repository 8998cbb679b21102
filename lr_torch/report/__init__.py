"""What a run shows and leaves behind: its folder, the console, TensorBoard and figures."""
