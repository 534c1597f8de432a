"""What the commands in tools/ need on a machine that has only Python. Standard library only."""
