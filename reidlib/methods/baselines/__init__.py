"""The methods that the two papers compare with, a module each, and what only they share."""
