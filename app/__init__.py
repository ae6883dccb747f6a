"""Threadlift: sidebars that bring more people into a forum's discussions."""
