"""What the upper packages borrow. None of it loads a framework."""
