"""How common each class is, and for whom."""
