"""From POST Python source to SSA. `program.py` is the way in."""
