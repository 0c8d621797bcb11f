"""How a class answers: a response table for each item."""
